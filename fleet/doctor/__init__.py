"""`fleet doctor`: check every link between the controller and a model. It changes nothing in Proxmox."""
