"""Agents: their profiles, and a driver for each kind."""
