"""Locks that die with their holder, however it ends."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from fleet.engine.options import Listener, Message
from fleet.errors import InputError
from fleet.files import state_dir


class Busy(InputError):
    """Another controller holds the lock."""


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """Keep other controllers off a run's folder, or off its entry in the ledger."""
    with _opened(path) as descriptor:
        if not _take(descriptor):
            raise Busy(f"Another fleet is at work on {path}. Wait for it, or stop it.")
        yield


@contextmanager
def take_turn_on(endpoints: Iterable[str], listen: Listener) -> Iterator[None]:
    """Two runs on one endpoint would spoil each other's timings, so the second waits."""
    folder = state_dir() / "endpoints"
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        for server in sorted({urlsplit(url).netloc.lower() for url in endpoints}):
            descriptor = stack.enter_context(_opened(folder / hashlib.sha256(server.encode()).hexdigest()[:16]))
            if not _take(descriptor):
                listen(Message(f"Waiting for another run on {server} to finish."))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
