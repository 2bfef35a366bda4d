"""Benchmark AI agents in Proxmox containers, and learn whether a change really helped."""

__version__ = "0.1.0"
