"""Whether a lease's holder on this machine is alive.

A holder keeps a file locked. The kernel drops the lock however the process ends, so the answer survives reboots
and reused process ids.
"""

import fcntl
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fleet.cluster.notes import Claim
from fleet.files import state_dir

KEPT_S = 7 * 86400  # Without its file, a lease merely has to expire.


def _path(lease_id: str) -> Path:
    return state_dir() / "leases" / lease_id


def hold(lease_id: str) -> BinaryIO:
    """The holder counts as alive until this file is closed."""
    folder = _path(lease_id).parent
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - KEPT_S:
                old.unlink()
    file = _path(lease_id).open("wb")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def forget(lease_id: str) -> None:
    _path(lease_id).unlink(missing_ok=True)


def is_in_force(claim: Claim) -> bool:
    if claim.until <= time.time():
        return False
    try:
        with _path(claim.id).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):  # Alive here, or on another machine.
        return True
    return False
