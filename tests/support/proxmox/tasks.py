"""Worker tasks: a write answers at once with a UPID, and may fail later."""

import itertools
import threading
import time
import traceback
from contextlib import nullcontext
from dataclasses import dataclass, field

from tests.support.proxmox.model import ApiError

_pids = itertools.count(0x1000)


@dataclass
class Task:
    node: str
    type: str
    vmid: int
    user: str
    pid: int = field(default_factory=lambda: next(_pids))
    started: int = field(default_factory=lambda: int(time.time()))
    log: list = field(default_factory=list)
    warnings: int = 0
    exitstatus: str | None = None
    failure: str | None = None  # Injected.
    delay: float = 0
    thread: threading.Thread | None = None

    @property
    def pstart(self):
        return self.pid * 7

    @property
    def upid(self):
        process = f"{self.pid:08X}:{self.pstart:08X}:{self.started:08X}"
        return f"UPID:{self.node}:{process}:{self.type}:{self.vmid}:{self.user}:"

    def warn(self, message):
        self.log.append(f"WARN: {message}")
        self.warnings += 1


def spawn(cluster, operation, guest, work, *, type=None, flock=True, also=None):
    """Run `work(task)` in the background, holding the guest's configuration file if `flock`, and return the UPID."""
    task = Task(guest.node, type or f"vz{operation}", guest.vmid, cluster.authid, delay=cluster.timing.task)
    vmids = (guest.vmid, also)
    if fault := cluster.faults.take("slow_task", operation, vmids):
        task.delay += fault.seconds
    if fault := cluster.faults.take("fail_task", operation, vmids):
        task.failure = fault.message
    if fault := cluster.faults.take("warn_task", operation, vmids):
        task.warn(fault.message)

    def run():
        try:
            with cluster.editing(guest) if flock else nullcontext():
                work(task)
            status = f"WARNINGS: {task.warnings}" if task.warnings else "OK"
            task.log.append(f"TASK {status}")
        except Exception as error:
            if not isinstance(error, ApiError):
                traceback.print_exc()
            status = str(error)
            task.log.append(f"TASK ERROR: {status}")
        task.exitstatus = status

    task.thread = threading.Thread(target=run, daemon=True)
    task.thread.start()
    cluster.tasks[task.upid] = task
    return task.upid


def spend_time(cluster, task):
    """The point where a task has passed its checks, spends its time, and may fail."""
    cluster.closing.wait(task.delay)
    if task.failure:
        raise ApiError(task.failure)
