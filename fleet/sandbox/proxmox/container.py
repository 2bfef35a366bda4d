"""What Proxmox can do to one leased sandbox: make, start, stop, snapshot, roll back, resize and destroy it."""

import math
from collections.abc import Callable

from fleet.cluster import guests
from fleet.cluster.api.errors import ProxmoxError
from fleet.cluster.guard import ApiWrite, Guard
from fleet.cluster.guests import Guest
from fleet.cluster.notes import ADOPTED, SANDBOX, read_notes
from fleet.cluster.waiting import polls
from fleet.errors import HostLost
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox import host_keys
from fleet.sandbox.proxmox.creation import make, plan_creation
from fleet.sandbox.proxmox.declaration import SandboxDeclaration, Source
from fleet.sandbox.proxmox.lease import Lease
from fleet.sandbox.proxmox.snapshots import CleanSnapshot
from fleet.sandbox.proxmox.state import read_state

POWER_S = 90.0


class LeasedContainer:
    def __init__(self, guard: Guard, declared: SandboxDeclaration) -> None:
        self.declared = declared
        self.proxmox = guard.proxmox
        self.lease = Lease(guard, declared.vmid)
        self.known_hosts = host_keys.known_hosts(guard.proxmox.credentials, declared.vmid)
        self.made = True
        """fleet made it, and so may destroy it. False for an adopted container."""
        self.needs_making = True
        self.has_snapshot = False
        self.untouched = False
        """It was just made or adopted, and has run no work. `save_clean_state` is due."""
        self._source: str | None = None
        self._guard = guard
        self._snapshot = CleanSnapshot(self.lease, declared.snapshot)

    def take(self, guest: Guest) -> None:
        """Lease it, and only then read its state, which its last holder may have changed until a moment ago."""
        self.lease.take(guest)
        state = read_state(self.proxmox, guest, self.declared)
        self.made, self.needs_making, self.has_snapshot = state.made, state.unfinished, bool(state.snapshot)
        self.untouched = guest.vmid in self._guard.adopting
        self._source = read_notes(state.config.description).source

    @property
    def guest(self) -> Guest:
        return self.lease.existing_guest

    def comes_from(self, source: Source | None) -> bool:
        """Whether it was made from that template. An adopted container stands for the declared one."""
        if source is None or not self.made:
            return source == self.declared.source
        return str(source) == (self._source or str(self.declared.source))

    def make(self, source: Source | None) -> None:
        """Make it from `source`, destroying the one that fleet made before, if there is one."""
        plan = plan_creation(self._guard, self.declared, source, self.lease.guest)
        with self.lease.lock:
            if self.lease.guest:
                self.destroy()
            make(self.lease, self.declared, plan)
        self.known_hosts.unlink(missing_ok=True)
        self._source, self.needs_making, self.untouched = str(source), False, True

    def save_clean_state(self) -> None:
        """Record the present state as clean. Where the storage has snapshots, this shuts the container down."""
        if not self.made:  # Before the snapshot, since a rollback brings back the snapshot's tags.
            tags = {SANDBOX, ADOPTED}
            self.lease.change(lambda now: ApiWrite("put", "config", {"tags": ";".join(sorted(now.tags | tags))}))
            self._guard.adopting.discard(self.declared.vmid)
        if guests.can_snapshot(self.proxmox, self.guest):
            self.stop()
            self._snapshot.take()
            self.has_snapshot = True
        self.lease.renew(unfinished=False)
        self.untouched = False

    def roll_back(self, boot: Callable[[], None]) -> None:
        """Return to the clean state, stopped. `boot` is called only if the snapshot has to be taken again."""

        def boot_and_shut_down() -> None:
            boot()
            self.stop()
            if self.made:  # The old snapshot may hold the template's setting.
                self.lease.change(ApiWrite("put", "config", {"onboot": 0}))

        self._snapshot.restore(boot_and_shut_down)

    def resize(self, spec: SandboxSpec) -> None:
        """The new size lasts until the next reset, which brings back the declared one."""
        params: dict[str, float] = {"memory": max(spec.memory_mb, 16)} if spec.memory_mb else {}
        if spec.cpus:
            params |= {"cores": math.ceil(spec.cpus), "cpulimit": spec.cpus}
        if params:
            self.lease.change(ApiWrite("put", "config", params))

    def start(self) -> None:
        self._power(ApiWrite("post", "status/start", done_if="already running"), running=True)

    def stop(self) -> None:
        params = {"timeout": 30, "forceStop": 1}
        self._power(ApiWrite("post", "status/shutdown", params, done_if="not running"), running=False)

    def _power(self, write: ApiWrite, running: bool) -> None:
        self.lease.change(write)
        # Under high availability, the task only asks for the change.
        if not any(guests.is_running(self.proxmox, self.guest) == running for _ in polls(POWER_S)):
            verb = "start" if running else "stop"
            raise HostLost(f"Sandbox {self.declared.vmid} did not {verb} in {POWER_S:.0f} s. See its node's task log.")

    def destroy(self) -> None:
        with self.lease.lock:
            try:
                self.lease.change(ApiWrite("delete", params={"force": 1, "purge": 1}))
            except ProxmoxError:
                # After a lost answer it may be gone anyway. The token's rights went with it, so other reads would fail.
                if guests.exists(self.proxmox, self.declared.vmid):
                    raise
            self.lease.guest, self.lease.may_be_recorded = None, False
        self.needs_making, self.has_snapshot, self.untouched = True, False, False
