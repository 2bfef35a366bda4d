"""Reaching hosts through Ansible, and driving the runner there."""
