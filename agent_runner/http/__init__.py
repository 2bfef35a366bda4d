"""Calling a model over HTTP, and classifying what comes back."""
