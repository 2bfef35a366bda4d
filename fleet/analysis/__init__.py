"""Reading stored runs: comparing agents, gating a change, and the statistics behind both."""

from fleet.analysis.opening import open_run, open_runs

__all__ = ["open_run", "open_runs"]
