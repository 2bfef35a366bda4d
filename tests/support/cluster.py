"""Inventories without Ansible, and links to the containers of the in-memory Proxmox, which run nothing."""

from fleet.cluster.notes import TAKEN_STOPPED
from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.hosts.inventory import Inventory, InventoryHost
from fleet.results.config import Selection
from fleet.sandbox.proxmox.acquire import acquire

READY = {"tags": "fleet-sandbox;fleet-made", "snapshots": {"fleet-clean": TAKEN_STOPPED}}


def inventory(agents=None, sandboxes=None, matched=(), **shared):
    """Each group maps a name to a VMID or to variables. `shared` are the variables of `all`."""
    hosts = {}
    for group, members in (("agents", agents), ("sandboxes", sandboxes)):
        for name, given in (members or {}).items():
            groups = (*hosts[name].groups, group) if name in hosts else (group,)
            hosts[name] = InventoryHost(name, groups, shared | (given if isinstance(given, dict) else {"vmid": given}))
    return Inventory(hosts, tuple(matched), {"all": shared, "agents": shared, "sandboxes": shared})


class MemoryLink:
    """Answers, as root and with its MAC, for whichever running container has the address."""

    def __init__(self, proxmox, name, address=None):
        self.proxmox, self.name, self.address = proxmox, name, address
        self.commands = []
        self.failure = None

    def reconnect(self, address=None):
        self.address = address or self.address

    def run(self, command, stdin=b"", timeout=60):
        if self.failure:
            raise HostLost(self.failure)
        for vmid, guest in list(self.proxmox.guests.items()):
            if self.proxmox.running(vmid) and self.proxmox.address(vmid) == self.address:
                self.commands.append((vmid, command))
                return Completed(0, f"0\n{guest.net0['hwaddr'].lower()}\n".encode(), "")
        raise HostLost(f"{self.name} is unreachable")


class Sandboxes:
    """Acquires sandboxes as a run does, and remembers them so that a fixture can release them."""

    def __init__(self, proxmox):
        self.proxmox = proxmox
        self.held = []
        self.links = {}
        self.said = []

    def acquire(self, *vmids, listed=None, agent_vmids=(), adopt=None, **variables):
        listed = listed or inventory(sandboxes={f"box{vmid}": vmid for vmid in vmids}, **variables)
        leased = acquire(vmids, Selection(sandboxes=vmids), listed, agent_vmids, self.said.append, adopt)
        self.held.append(leased)
        for target in leased.targets:
            host = listed.hosts.get(target.name)
            self.links[target.name] = MemoryLink(self.proxmox, target.name, host and host.vars.get("ansible_host"))
        return leased.machines(self.links)

    def one(self, vmid=205, **options):
        return self.acquire(vmid, **options)[0]

    def release(self):
        for leased in self.held:
            leased.release()
