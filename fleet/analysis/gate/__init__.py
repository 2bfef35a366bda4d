"""Deciding whether a candidate should replace its baseline."""
