"""Real containers behind the Proxmox stand-in. docs/contributing.md says how to use them."""
