"""A lease keeps two controllers off one sandbox. It shows in the container's notes, and expires unless renewed."""

import getpass
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fleet.cluster import holders
from fleet.cluster.guard import Change, Guard, Refused
from fleet.cluster.guests import Config, Guest
from fleet.cluster.notes import TAGS, Claim, Notes, read_notes, write_notes
from fleet.errors import FleetError, HostLost

TERM_S = 300.0
RENEW_S = 60.0
RELEASE_S = 3.0


class Lease:
    def __init__(self, guard: Guard, vmid: int) -> None:
        self.guard = guard
        self.vmid = vmid
        self.id = secrets.token_hex(8)
        self.guest: Guest | None = None
        """None while the container does not exist, or has not been claimed."""
        self.may_show = False
        """Whether Proxmox may hold a line with this lease."""
        self.ended = threading.Event()
        self.turn = threading.RLock()
        """Held for each change, and from destroying a container until its successor exists."""
        self._until = 0.0
        self._lost: str | None = None
        self._alive = holders.hold(self.id)
        threading.Thread(target=self._keep, name=f"lease-{vmid}", daemon=True).start()

    def new_claim(self) -> Claim:
        return Claim(self.id, f"{getpass.getuser()}@{socket.gethostname()}/{os.getpid()}", time.time() + TERM_S)

    def take(self, guest: Guest) -> None:
        claim, before = self.new_claim(), set()

        def plan(config: Config) -> Change:
            notes, params = read_notes(config.description), {}
            if self.vmid in self.guard.adopting:
                # Inherited marks would let fleet destroy a container that it did not make.
                notes = Notes()
                if config.tags & TAGS:
                    kept = ";".join(sorted(config.tags - TAGS))
                    params = {"tags": kept} if kept else {"delete": "tags"}
            if notes.claim and notes.claim.id != self.id:
                before.add(notes.claim.id)
            description = write_notes(config.description, replace(notes, vmid=self.vmid, claim=claim))
            return Change("put", "config", {**params, "description": description})

        with self.turn:
            self.guest, self.may_show = guest, True  # First, so that a claim whose answer is lost is still released.
            self.guard.change(guest, self.id, plan, claiming=True, give_up=self.ended)
            self._until = claim.until
        for lease_id in before:
            holders.forget(lease_id)

    def change(self, plan: Change | Callable[[Config], Change]) -> None:
        with self.turn:
            self.require()
            self._change(plan)

    def require(self) -> None:
        """Raises `HostLost` unless the sandbox is still ours."""
        if self._lost or self.ended.is_set():
            raise HostLost(self._lost or f"Sandbox {self.vmid} has been released.")
        if time.time() > self._until - RENEW_S:
            self.renew()

    def renew(self, **edits: Any) -> None:
        """Extend it, and change other fields of the notes in the same write."""
        with self.turn:
            claim = self.new_claim()
            self._change(lambda config: _rewrite(config, claim=claim, **edits))
            self._until = claim.until

    def _change(self, plan: Change | Callable[[Config], Change]) -> None:
        if self._lost or self.guest is None:
            raise HostLost(self._lost or f"Sandbox {self.vmid} does not exist. Run `fleet sandbox up`.")
        try:
            self.guard.change(self.guest, self.id, plan, give_up=self.ended)
        except Refused as refusal:
            self._lost, self.may_show = str(refusal), False
            raise HostLost(self._lost) from None

    def _keep(self) -> None:
        while not self.ended.wait(RENEW_S) and not self._lost:
            with suppress(FleetError):  # There are more tries before it expires, and `require` reports the last.
                self.renew()

    def release(self) -> None:
        """Never raises. If Proxmox cannot be told, the unlocked file tells the next command here that we are gone."""
        self.ended.set()
        with self.turn:
            if self._alive.closed:
                return
            with self._alive, suppress(FleetError):
                if self.guest and not self._lost:
                    self.guard.change(self.guest, self.id, lambda now: _rewrite(now, claim=None), patience=RELEASE_S)
                    self.may_show = False
                    holders.forget(self.id)


def _rewrite(config: Config, **edits: Any) -> Change:
    notes = replace(read_notes(config.description), **edits)
    return Change("put", "config", {"description": write_notes(config.description, notes)})
