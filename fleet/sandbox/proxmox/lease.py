"""A lease keeps two controllers off one sandbox. It is a line in the container's notes, and expires unless renewed."""

import getpass
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from fleet.cluster import lease_files
from fleet.cluster.guard import ApiWrite, Guard, GuardError
from fleet.cluster.guests import ContainerConfig, Guest
from fleet.cluster.notes import TAGS, LeaseRecord, SandboxNotes, read_notes, write_notes
from fleet.errors import FleetError, HostLost

DURATION_S = 300.0
RENEW_S = 60.0
RELEASE_S = 3.0


class Lease:
    def __init__(self, guard: Guard, vmid: int) -> None:
        self.guard = guard
        self.vmid = vmid
        self.id = secrets.token_hex(8)
        self.guest: Guest | None = None
        """None while the container does not exist, or has not been leased."""
        self.may_be_recorded = False
        """Whether the container's notes may still name this lease."""
        self.ended = threading.Event()
        self.lock = threading.RLock()
        """Held for each write, and from destroying a container until its replacement exists."""
        self._until = 0.0
        self._lost: str | None = None
        self._released = False
        self._lock_file = ExitStack()
        self._lock_file.enter_context(lease_files.hold(self.id))
        threading.Thread(target=self._keep_renewing, name=f"lease-{vmid}", daemon=True).start()

    @property
    def existing_guest(self) -> Guest:
        if self.guest is None:
            raise HostLost(f"Sandbox {self.vmid} does not exist. Run `fleet sandbox up`.")
        return self.guest

    def new_record(self) -> LeaseRecord:
        return LeaseRecord(
            self.id, f"{getpass.getuser()}@{socket.gethostname()}/{os.getpid()}", time.time() + DURATION_S
        )

    def take(self, guest: Guest) -> None:
        lease, replaced = self.new_record(), set()

        def plan(config: ContainerConfig) -> ApiWrite:
            notes, params = read_notes(config.description), {}
            if self.vmid in self.guard.adopting:
                # Inherited tags and notes would let fleet destroy a container that it did not make.
                notes = SandboxNotes()
                if config.tags & TAGS:
                    kept = ";".join(sorted(config.tags - TAGS))
                    params = {"tags": kept} if kept else {"delete": "tags"}
            if notes.lease and notes.lease.id != self.id:
                replaced.add(notes.lease.id)
            description = write_notes(config.description, replace(notes, vmid=self.vmid, lease=lease))
            return ApiWrite("put", "config", {**params, "description": description})

        with self.lock:
            # Set before the write, so that the lease is released even if the write's answer is lost.
            self.guest, self.may_be_recorded = guest, True
            self.guard.change(guest, self.id, plan, taking_lease=True, give_up=self.ended)
            self._until = lease.until
        for lease_id in replaced:
            lease_files.forget(lease_id)

    def change(self, plan: ApiWrite | Callable[[ContainerConfig], ApiWrite]) -> None:
        with self.lock:
            self.require()
            self._change(plan)

    def require(self) -> None:
        """Raises `HostLost` unless the sandbox is still ours."""
        if self._lost or self.ended.is_set():
            raise HostLost(self._lost or f"Sandbox {self.vmid} has been released.")
        if time.time() > self._until - RENEW_S:
            self.renew()

    def renew(self, **edits: Any) -> None:
        """Extend the lease, and change other fields of the notes in the same write."""
        with self.lock:
            lease = self.new_record()
            self._change(lambda config: _rewrite(config, lease=lease, **edits))
            self._until = lease.until

    def _change(self, plan: ApiWrite | Callable[[ContainerConfig], ApiWrite]) -> None:
        if self._lost:
            raise HostLost(self._lost)
        try:
            self.guard.change(self.existing_guest, self.id, plan, give_up=self.ended)
        except GuardError as refusal:
            self._lost, self.may_be_recorded = str(refusal), False
            raise HostLost(self._lost) from None

    def _keep_renewing(self) -> None:
        while not self.ended.wait(RENEW_S) and not self._lost:
            with suppress(FleetError):  # There are more tries before it expires, and `require` reports the last.
                self.renew()

    def release(self) -> None:
        """Never raises. If Proxmox cannot be reached, the unlocked file still frees the sandbox for this machine."""
        self.ended.set()
        with self.lock:
            if self._released:
                return
            self._released = True
            with self._lock_file, suppress(FleetError):
                if self.guest and not self._lost:
                    self.guard.change(self.guest, self.id, lambda now: _rewrite(now, lease=None), wait_s=RELEASE_S)
                    self.may_be_recorded = False
                    lease_files.forget(self.id)


def _rewrite(config: ContainerConfig, **edits: Any) -> ApiWrite:
    notes = replace(read_notes(config.description), **edits)
    return ApiWrite("put", "config", {"description": write_notes(config.description, notes)})
