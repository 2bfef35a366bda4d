"""Proxmox: finding agents, and making, guarding and resetting sandboxes."""
