"""Intervals, paired tests, the failure taxonomy and the gate."""

from fleet.analysis.opening import open_run

__all__ = ["open_run"]
