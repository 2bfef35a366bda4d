"""Intervals, paired tests, the failure taxonomy and the gate."""
