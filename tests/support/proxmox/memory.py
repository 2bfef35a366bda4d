"""The back end that runs nothing. `tests.lab.containers.Containers` has the same methods, on real containers."""

import secrets
import time
from collections import defaultdict


class Memory:
    def __init__(self, timing):
        self.timing = timing
        self.disks = {}  # VMID -> {path: text}: what snapshots and clones copy.
        self._saved = defaultdict(dict)
        self._started = {}
        self._leases = {}

    def create(self, guest, public_keys):
        self.disks[guest.vmid] = {"host_key": secrets.token_hex(8), "authorized_keys": public_keys}

    def clone(self, source, target, snapname):
        self.disks[target.vmid] = dict(self._saved[source.vmid][snapname] if snapname else self.disks[source.vmid])

    def destroy(self, guest):
        self.disks.pop(guest.vmid, None)
        self._saved.pop(guest.vmid, None)

    def start(self, guest, *, settled=False):
        self._started[guest.vmid] = float("-inf") if settled else time.monotonic()

    def stop(self, guest):
        self._started.pop(guest.vmid, None)

    def shutdown(self, guest, timeout):
        self.stop(guest)

    def configure(self, guest):
        """Apply memory and cores to a running guest."""

    def pid(self, guest):
        """The process id of a running guest, otherwise None."""
        return 10000 + guest.vmid if guest.vmid in self._started else None

    def snapshot(self, guest, name):
        self._saved[guest.vmid][name] = dict(self.disks[guest.vmid])

    def delete_snapshot(self, guest, name):
        del self._saved[guest.vmid][name]

    def rollback(self, guest, name):
        self.disks[guest.vmid] = dict(self._saved[guest.vmid][name])

    def address(self, guest):
        """The guest's IPv4 address with its prefix. Leases follow the MAC, so a new clone gets a new one."""
        net = guest.net0
        if net.get("ip") != "dhcp":
            return net["ip"] if "/" in net.get("ip", "") else None
        return self._leases.setdefault(net["hwaddr"], f"192.0.2.{len(self._leases) % 240 + 10}/24")

    def interfaces(self, guest):
        """(name, MAC, addresses) of each interface of a running guest."""
        found = [("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"])]
        if guest.docker:
            found.append(("docker0", "02:42:5e:11:22:33", ["172.17.0.1/16"]))
        if net := guest.net0:
            age = time.monotonic() - self._started.get(guest.vmid, float("inf"))
            address = self.address(guest) if net.get("ip") != "dhcp" or age >= self.timing.dhcp else None
            found.append((net["name"], net["hwaddr"].lower(), [*filter(None, [address]), "fe80::be24:11ff:fe00:1/64"]))
        return found
