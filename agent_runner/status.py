"""Which batches a work folder holds, and which of them are still running."""

from __future__ import annotations

import fcntl
import os


def batches(folder: str) -> list[str]:
    names = [name for name in os.listdir(folder) if name.endswith(".journal")]
    return sorted(name[: -len(".journal")] for name in names)


def is_running(stem: str) -> bool:
    """A batch holds a lock for as long as its process lives, however that ends."""
    with open(stem + ".lock", "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
