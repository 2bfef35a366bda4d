"""Checking that a suite measures something, for `fleet suite check`."""
