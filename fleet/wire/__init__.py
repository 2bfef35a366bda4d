"""Requests, replies and the endpoint's dialect."""
