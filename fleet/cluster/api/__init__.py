"""The Proxmox API client."""
