"""Runs a Python answer and then its test. These files are copied beside the answer, and run in its process."""
