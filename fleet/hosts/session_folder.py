"""A session's private folder, for its sockets and scratch files. Its lock tells others that its controller lives."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SSH_SOCKETS = "ssh"
_PREFIX = "fleet-relay-"
_LONGEST_PARENT = 45  # A Unix socket's whole path holds about a hundred bytes.


@contextmanager
def session_folder() -> Iterator[Path]:
    # It gets its name only once it is locked, or another controller could take it for a dead one's.
    draft = Path(tempfile.mkdtemp(prefix="fleet-new-", dir=_parent()))
    with _locked(draft):
        folder = draft.rename(draft.with_name(draft.name.replace("fleet-new-", _PREFIX)))
        try:
            yield folder
        finally:
            _remove(folder)


def remove_dead_sessions() -> None:
    """Remove the folders of this user's controllers that were killed."""
    for folder in _parent().glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder):
            if folder.lstat().st_uid == os.getuid():
                _remove(folder)


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_PARENT else "/tmp")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    """A worker ends its shared SSH connection as it leaves, but not if it is killed."""
    for control in (folder / SSH_SOCKETS).glob("*"):
        with suppress(OSError, subprocess.TimeoutExpired):
            order = ["ssh", "-F", os.devnull, "-O", "exit", "-S", str(control), "unused"]
            subprocess.run(order, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    shutil.rmtree(folder, ignore_errors=True)
