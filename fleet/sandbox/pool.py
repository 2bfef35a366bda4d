"""Lend clean sandboxes, and reset each in the background while the others work."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from fleet.errors import FleetError, HostLost, InputError, Interrupted
from fleet.results.cleanup import SandboxReset
from fleet.sandbox.machine import Machine, SandboxSpec
from fleet.sandbox.marker import Marker
from fleet.sandbox.sandbox import Sandbox

_AS_DECLARED = SandboxSpec()


@dataclass(eq=False)
class _Slot:
    machine: Machine
    sandbox: Sandbox
    """What its present or last borrower holds."""
    state: Literal["idle", "lent", "resetting", "broken"] = "idle"
    spec: SandboxSpec | None = None
    """The spec for which it is known to be clean. None until its first reset: an earlier run may have been killed."""
    dirty: bool = False
    """Whether this pool has left anything in it."""
    purpose: str = "a failed reset"
    lent_as: SandboxSpec = _AS_DECLARED
    problem: str = ""


class Pool:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self._slots = [_Slot(machine, Sandbox(machine)) for machine in machines]
        self._changed = threading.Condition()
        self._queue: list[object] = []
        self._resets: list[SandboxReset] = []
        self._closed = False
        self._closing = threading.Lock()

    @property
    def size(self) -> int:
        return len(self._slots)

    @property
    def has_usable_sandbox(self) -> bool:
        with self._changed:
            return any(slot.state != "broken" for slot in self._slots)

    @property
    def resets(self) -> list[SandboxReset]:
        with self._changed:
            return list(self._resets)

    def prepare(self, waves: int) -> None:
        """Begin the first reset of up to `waves` sandboxes now, so that those resets overlap."""
        with self._changed:
            for slot in self._slots[:waves]:
                if slot.state == "idle" and slot.spec is None and not self._closed:
                    self._reset_in_background(slot, _AS_DECLARED, "before the first wave")

    @contextmanager
    def fresh(self, purpose: str, spec: SandboxSpec = _AS_DECLARED) -> Iterator[Sandbox]:
        """Wait for a clean sandbox. Borrowers are served in the order of asking.

        Raises `HostLost` when every sandbox has failed a reset, `InputError` for a spec that no sandbox can meet, and
        `Interrupted` once the pool is closed.
        """
        slot = self._take(purpose, spec)
        sandbox = slot.sandbox
        try:
            yield sandbox
        finally:
            sandbox.given_back = True
            with self._changed:
                if slot.state == "lent" and not self._closed:
                    slot.dirty = sandbox.used
                    if slot.dirty:
                        # The next borrower most likely wants the same spec as this one.
                        self._reset_in_background(slot, spec, f"after {purpose}")
                    else:
                        self._set_state(slot, "idle")

    def close(self) -> list[SandboxReset]:
        """Leave every sandbox clean, even one that is still lent, and give the machines up."""
        with self._closing:
            with self._changed:
                already, self._closed = self._closed, True
                self._changed.notify_all()
            if not already:
                with ThreadPoolExecutor(max(1, self.size)) as threads:
                    list(threads.map(self._retire, self._slots))
        return self.resets

    def _take(self, purpose: str, spec: SandboxSpec) -> _Slot:
        while True:
            slot = self._reserve(spec)
            try:
                if slot.spec != spec:
                    self._reset(slot, spec, f"before {purpose}")
            finally:
                with self._changed:
                    ready = slot.spec == spec and not self._closed
                    self._set_state(slot, "broken" if slot.problem else "lent" if ready else "idle")
                    if ready:
                        slot.purpose, slot.lent_as, slot.dirty = purpose, spec, True
                        slot.sandbox = Sandbox(slot.machine)
            if ready:
                return slot

    def _reserve(self, spec: SandboxSpec) -> _Slot:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            try:
                while not self._closed:
                    if all(slot.state == "broken" for slot in self._slots):
                        problems = " ".join(slot.problem for slot in self._slots)
                        raise HostLost(f"No sandbox is left that can be reset. {problems}".strip())
                    idle = [slot for slot in self._slots if slot.state == "idle"]
                    if idle and self._queue[0] is ticket:
                        slot = min(idle, key=lambda slot: (slot.spec != spec, slot.spec is not None))
                        slot.state = "resetting"
                        return slot
                    self._changed.wait()
                raise Interrupted("The sandboxes have been closed.")
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()

    def _set_state(self, slot: _Slot, state: Literal["idle", "lent", "resetting", "broken"]) -> None:
        with self._changed:
            slot.state = state
            self._changed.notify_all()

    def _reset_in_background(self, slot: _Slot, spec: SandboxSpec, purpose: str) -> None:
        def reset() -> None:
            # A spec that cannot be met is reported to the borrower who next asks for it.
            with suppress(InputError):
                self._reset(slot, spec, purpose)
            self._set_state(slot, "broken" if slot.problem else "idle")

        slot.state = "resetting"
        threading.Thread(target=reset, name="sandbox-reset").start()

    def _retire(self, slot: _Slot) -> None:
        with self._changed:
            was_resetting = slot.state == "resetting"
            self._changed.wait_for(lambda: slot.state != "resetting")
        slot.sandbox.given_back = True
        try:
            # An earlier failure may have passed by now. One of a moment ago would only take as long again.
            if slot.dirty and not (was_resetting and slot.problem):
                with suppress(InputError):
                    self._reset(slot, slot.lent_as, f"after {slot.purpose}")
        finally:
            slot.machine.close()

    def _reset(self, slot: _Slot, spec: SandboxSpec, purpose: str) -> None:
        """Record the outcome, and on failure set `slot.problem`. Raises only `InputError`, for an impossible spec."""
        machine, started, method, problem = slot.machine, time.time(), "none", None
        is_first_start = machine.vmid is None and slot.spec is None and not slot.dirty
        slot.spec = None
        marker = Marker()
        planted = marker.plant(machine)
        slot.dirty = slot.dirty or planted
        try:
            method = machine.reset(spec)
            marker.check_gone(machine)
            slot.spec, slot.dirty = spec, False
        except InputError:
            raise
        except Exception as error:  # Whatever went wrong, it is not known to be clean.
            slot.problem = problem = str(error) if isinstance(error, FleetError) else repr(error)
        if is_first_start and problem is None:
            return
        reset = SandboxReset(
            sandbox=machine.name,
            vmid=machine.vmid,
            method=method,
            purpose=purpose,
            started=started,
            ended=time.time(),
            verified=planted and problem is None,
            problem=problem,
        )
        with self._changed:
            self._resets.append(reset)
