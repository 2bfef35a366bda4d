"""Faults that wait for a matching request or task."""

import threading
from dataclasses import dataclass

REQUEST_FAULTS = ("error", "timeout", "delay", "garbage")
TASK_FAULTS = ("fail_task", "slow_task", "warn_task")


@dataclass
class Fault:
    kind: str
    operation: str  # A route's name, or "*".
    vmid: int | None = None
    times: int | None = 1  # None: until cleared.
    seconds: float = 0
    message: str = "injected fault"
    status: int = 500
    applied: bool = True  # For "timeout": whether the request took effect although its answer was lost.


class Faults:
    def __init__(self):
        self._waiting = []
        self._mutex = threading.Lock()

    def add(self, fault):
        with self._mutex:
            self._waiting.append(fault)

    def clear(self):
        with self._mutex:
            self._waiting.clear()

    def take(self, kind, operation, vmids):
        with self._mutex:
            for fault in self._waiting:
                matches = fault.kind == kind and fault.operation in ("*", operation) and fault.vmid in (None, *vmids)
                if matches and fault.times != 0:
                    fault.times = fault.times and fault.times - 1
                    return fault
        return None
