"""Stopping batches, removing the work folder, and checking that nothing is left."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Any, Callable

from agent_runner.status import batches, is_running


def stop_batches(folder: str) -> None:
    stems = [os.path.join(folder, batch) for batch in batches(folder)]
    for how in (signal.SIGTERM, signal.SIGKILL):
        for stem in filter(is_running, stems):
            with open(stem + ".lock") as lock, contextlib.suppress(ProcessLookupError, ValueError):
                os.kill(int(lock.read()), how)
        _wait(lambda: not any(map(is_running, stems)))


def clean(folder: str) -> dict[str, Any]:
    stop_batches(folder)
    strays = _started_from(folder)
    for pid in strays:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    if strays:
        _wait(lambda: not _started_from(folder))
    left = [f"runner {batch}" for batch in batches(folder) if is_running(os.path.join(folder, batch))]
    left += [f"process {pid}" for pid in (_started_from(folder) if strays else ())]
    for parent, folders, files in os.walk(folder, topdown=False):
        for name in files + folders:
            path = os.path.join(parent, name)
            with contextlib.suppress(OSError):
                os.rmdir(path) if name in folders and not os.path.islink(path) else os.unlink(path)
    with contextlib.suppress(OSError):
        os.rmdir(folder)
    left += [folder] if os.path.lexists(folder) else []
    removed = [folder, *(f"process {pid}" for pid in strays)]
    return {"removed": [item for item in removed if item not in left], "left": left}


def _started_from(folder: str) -> list[int]:
    """Processes that the runner started, even if they have detached: they inherit its environment variable."""
    mark = b"FLEET_WORK_FOLDER=" + os.fsencode(folder)
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environ:
            if mark in environ.read().split(b"\0"):
                found.append(int(pid))
    return found


def _wait(done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 1
    while not done() and time.monotonic() < deadline:
        time.sleep(0.005)
