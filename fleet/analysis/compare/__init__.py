"""Comparing agents side by side."""
