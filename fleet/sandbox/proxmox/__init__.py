"""Proxmox containers as sandboxes: leased, created and rolled back."""
