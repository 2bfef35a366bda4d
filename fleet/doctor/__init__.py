"""`fleet doctor`: check everything between the controller and a model. It changes nothing in Proxmox."""
