"""Proxmox: finding agents, and the sandboxes with their guard."""
