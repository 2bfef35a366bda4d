"""The processes of this lab. It has a process namespace of its own, so these are all that can be seen."""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.lab.campaign.stage import work_folders


class Process(NamedTuple):
    pid: int
    parent: int
    command: str


def processes():
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            if command := (folder / "cmdline").read_bytes().replace(b"\0", b" ").strip():
                found.append(Process(int(folder.name), parent, command.decode(errors="replace")))
    return found


def children(pid, named):
    return [process.pid for process in processes() if process.parent == pid and named in process.command]


def runners(vmid):
    """The ids, within the container, of the runners at work there."""
    found = []
    with suppress(OSError):
        for lock in (lock for folder in work_folders(vmid) for lock in folder.glob("*.lock")):
            with lock.open() as file:
                pid = file.read()
                try:
                    if pid:  # Before that, holding the lock would keep the runner from starting.
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    found.append(int(pid))
    return found
