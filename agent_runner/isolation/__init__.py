"""Keeping untrusted processes apart from the runner and from each other."""
