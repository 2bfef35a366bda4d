"""The lab's sandboxes, reached over SSH or through the node's `pct`."""

import json
import os
from contextlib import closing, contextmanager
from pathlib import Path

import yaml

from fleet.hosts.ansible import Ansible
from fleet.results.config import Selection
from fleet.sandbox.pool import Pool
from fleet.sandbox.proxmox.acquire import acquire


def write_inventory(folder, transport="ssh", agents=None, sandboxes=None):
    """The lab's inventory, with that transport for every host. `agents` maps a VMID to further variables."""
    inventory = yaml.safe_load(Path(os.environ["FLEET_INVENTORY"]).read_text())
    inventory["all"]["vars"]["fleet_transport"] = transport
    for host in inventory["agents"]["hosts"].values():
        host.update((agents or {}).get(host["vmid"], {}))
    if sandboxes:
        inventory["sandboxes"]["hosts"] = sandboxes
    path = folder / "inventory.json"
    path.write_text(json.dumps(inventory))
    return path


@contextmanager
def lab_pool(inventory, vmids):
    with Ansible(inventory) as ansible:
        leased = acquire(vmids, Selection(), ansible.inventory(), (), lambda _: None)
        try:
            with closing(Pool(leased.machines(ansible.connect(leased.targets)))) as pool:
                yield pool
        finally:
            leased.release()
