"""Running suites on agents. Start at `engine.py`; docs/architecture.md explains the threads."""
