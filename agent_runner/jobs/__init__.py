"""The kinds of job that the runner performs."""
