"""Sandboxes on the controller's own machine, for use without Proxmox."""
