"""A stand-in for the Proxmox VE API, served over TLS. It copies the awkward behaviour, not a convenient one."""

from tests.support.proxmox.access import ALL_PRIVILEGES, READ_PRIVILEGES
from tests.support.proxmox.model import Guest, Storage, Timing
from tests.support.proxmox.server import Request, StandIn

__all__ = ["ALL_PRIVILEGES", "READ_PRIVILEGES", "Guest", "Request", "StandIn", "Storage", "Timing"]
