"""Whether a lease's holder on this machine is alive.

A holder keeps a file locked. The kernel drops the lock however the process ends, so the answer survives reboots
and reused process ids.
"""

import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from fleet.cluster.notes import LeaseRecord
from fleet.files import file_lock, state_dir

KEPT_S = 7 * 86400  # Deleting an old file is safe: its lease then lasts until it expires.


def _path(lease_id: str) -> Path:
    return state_dir() / "leases" / lease_id


def hold(lease_id: str) -> AbstractContextManager[None]:
    """The holder counts as alive while it is inside this context."""
    folder = _path(lease_id).parent
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - KEPT_S:
                old.unlink()
    return file_lock(_path(lease_id), wait=True, create=True)


def forget(lease_id: str) -> None:
    _path(lease_id).unlink(missing_ok=True)


def is_active(lease: LeaseRecord) -> bool:
    """False once the lease has expired, or its holder on this machine has died."""
    if lease.until <= time.time():
        return False
    try:
        with file_lock(_path(lease.id), shared=True):
            return False
    except (BlockingIOError, FileNotFoundError):  # The holder is alive here, or is on another machine.
        return True
