"""Where untrusted work runs."""
