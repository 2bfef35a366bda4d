"""One leased sandbox, as Proxmox sees it: made, started, rolled back, snapshotted, destroyed."""

import math

from fleet.cluster import guests
from fleet.cluster.api.errors import ProxmoxError
from fleet.cluster.guard import Change, Guard
from fleet.cluster.guests import Guest
from fleet.cluster.notes import ADOPTED, SANDBOX, read_notes
from fleet.cluster.waiting import polls
from fleet.errors import HostLost
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox import host_keys
from fleet.sandbox.proxmox.creation import make, recipe_for
from fleet.sandbox.proxmox.declaration import Declaration, Source
from fleet.sandbox.proxmox.lease import Lease
from fleet.sandbox.proxmox.survey import look_at

POWER_S = 90.0


class Container:
    def __init__(self, guard: Guard, declared: Declaration) -> None:
        self.declared = declared
        self.proxmox = guard.proxmox
        self.lease = Lease(guard, declared.vmid)
        self.known_hosts = host_keys.known_hosts(guard.proxmox.credentials, declared.vmid)
        self.made = True
        self.needs_making = True
        self.has_snapshot = False
        self.unsealed = False
        """Its present state is clean, and is yet to be recorded as such."""
        self._source: str | None = None
        self._guard = guard

    def take(self, guest: Guest) -> None:
        """Lease it, and only then learn its state, which its last holder may have changed until a moment ago."""
        self.lease.take(guest)
        found = look_at(self.proxmox, guest, self.declared)
        self.made, self.needs_making, self.has_snapshot = found.made, found.unfinished, found.has_snapshot
        self.unsealed = guest.vmid in self._guard.adopting
        self._source = read_notes(found.config.description).source

    @property
    def guest(self) -> Guest:
        if self.lease.guest is None:
            raise HostLost(f"Sandbox {self.declared.vmid} does not exist. Run `fleet sandbox up`.")
        return self.lease.guest

    def comes_from(self, source: Source | None) -> bool:
        if source is None or not self.made:
            return source == self.declared.source
        return str(source) == (self._source or str(self.declared.source))

    def make(self, source: Source | None) -> None:
        """Make it anew, in place of whatever fleet made before."""
        recipe = recipe_for(self._guard, self.declared, source, self.lease.guest)
        with self.lease.turn:
            if self.lease.guest:
                self.destroy()
            make(self.lease, self.declared, recipe)
        self.known_hosts.unlink(missing_ok=True)
        self._source, self.needs_making, self.unsealed = str(source), False, True

    def seal(self) -> None:
        """Record the present state as clean. Tags go first, since a rollback brings back the snapshot's."""
        if not self.made:
            tags = {SANDBOX, ADOPTED}
            self.lease.change(lambda now: Change("put", "config", {"tags": ";".join(sorted(now.tags | tags))}))
            self._guard.adopting.discard(self.declared.vmid)
        if guests.can_snapshot(self.proxmox, self.guest):
            params = {"snapname": self.declared.snapshot, "description": "The clean state that fleet returns to."}
            self.lease.change(Change("post", "snapshot", params, done_if="already used"))
            self.has_snapshot = True
        self.lease.renew(unfinished=False)
        self.unsealed = False

    def roll_back(self) -> None:
        # Without start=1, whose outcome Proxmox does not report.
        self.lease.change(Change("post", f"snapshot/{self.declared.snapshot}/rollback"))

    def resize(self, shape: SandboxSpec) -> None:
        """Lasts until the next reset, which brings back the declared size."""
        params: dict[str, float] = {"memory": max(shape.memory_mb, 16)} if shape.memory_mb else {}
        if shape.cpus:
            params |= {"cores": math.ceil(shape.cpus), "cpulimit": shape.cpus}
        if params:
            self.lease.change(Change("put", "config", params))

    def start(self) -> None:
        self._power(Change("post", "status/start", done_if="already running"), running=True)

    def stop(self) -> None:
        params = {"timeout": 30, "forceStop": 1}
        self._power(Change("post", "status/shutdown", params, done_if="not running"), running=False)

    def _power(self, change: Change, running: bool) -> None:
        self.lease.change(change)
        # Under high availability, the task only asks for the change.
        if not any(guests.is_running(self.proxmox, self.guest) == running for _ in polls(POWER_S)):
            verb = "start" if running else "stop"
            raise HostLost(f"Sandbox {self.declared.vmid} did not {verb} in {POWER_S:.0f} s. See its node's task log.")

    def destroy(self) -> None:
        with self.lease.turn:
            try:
                self.lease.change(Change("delete", params={"force": 1, "purge": 1}))
            except ProxmoxError:
                # After a lost answer it may be gone all the same. Rights vanish with it, so only this call can tell.
                if guests.exists(self.proxmox, self.declared.vmid):
                    raise
            self.lease.guest, self.lease.may_show = None, False
        self.needs_making, self.has_snapshot, self.unsealed = True, False, False
