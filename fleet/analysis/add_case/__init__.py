"""Turning a failed row into a case of a regression suite."""
