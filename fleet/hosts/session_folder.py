"""A session's private folder, for its sockets and scratch files. It is locked for as long as its controller runs."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fleet.files import file_lock

SSH_SOCKETS = "ssh"
_PREFIX = "fleet-relay-"
_LONGEST_PARENT = 45  # A Unix socket's whole path holds about a hundred bytes.


@contextmanager
def session_folder() -> Iterator[Path]:
    # It gets its name only once it is locked, or another controller could take it for a dead one's.
    draft = Path(tempfile.mkdtemp(prefix="fleet-new-", dir=_parent()))
    with file_lock(draft):
        folder = draft.rename(draft.with_name(draft.name.replace("fleet-new-", _PREFIX)))
        try:
            yield folder
        finally:
            _remove(folder)


def remove_dead_sessions() -> None:
    """Remove the folders of this user's controllers that were killed."""
    for folder in _parent().glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()  # Anyone can put a link or a pipe of that name in /tmp.
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
                with file_lock(folder):
                    _remove(folder)


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_PARENT else "/tmp")


def _remove(folder: Path) -> None:
    """A worker ends its shared SSH connection as it leaves, but not if it is killed."""
    for control in (folder / SSH_SOCKETS).glob("*"):
        with suppress(OSError, subprocess.TimeoutExpired):
            order = ["ssh", "-F", os.devnull, "-O", "exit", "-S", str(control), "unused"]
            subprocess.run(order, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    shutil.rmtree(folder, ignore_errors=True)
