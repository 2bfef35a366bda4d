"""Which files have changed: for a build's layer, and for the paths that an agent was allowed to change."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
import stat
from typing import Dict, Tuple

FileStates = Dict[str, Tuple[int, ...]]

# Bubblewrap shows what has been written over /usr, which spares a walk through the whole machine's.
_UPPER = "/run/fleet-upper"
_WHITEOUT = (0,)
# What the sandbox's own system writes, whatever the task does.
_SYSTEM = re.compile(
    r"/(proc|sys|dev|logs|opt/fleet|root/\.ansible|tmp/systemd-private.*|var/(lib/(systemd|dhcp|postfix)|spool/postfix)"
    r"|run/(fleet-upper|systemd|dbus|udev|user|log|utmp|motd.*|sshd\.pid)"
    r"|var/log/(journal|[bw]tmp.*|lastlog.*|syslog|(auth|cron|daemon|mail|user)\.log))"
)
# Scratch space and caches, which every command may use.
_SCRATCH = re.compile(r"(/(tmp|run|var/(tmp|cache))|(/root|/home/[^/]+)/\.cache|.*/__pycache__)(/.*)?", re.DOTALL)


def scan() -> FileStates:
    found: FileStates = {}
    layered = os.path.isdir(f"{_UPPER}/usr")
    pending = [("", "")]
    while pending:
        prefix, folder = pending.pop()
        with contextlib.suppress(OSError), os.scandir(prefix + folder + "/") as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if _SYSTEM.fullmatch(path):
                    continue
                with contextlib.suppress(OSError):
                    info = entry.stat(follow_symlinks=False)
                    found[path] = (info.st_mode, info.st_uid, info.st_gid)
                    if stat.S_ISDIR(info.st_mode):
                        pending.append((_UPPER if layered and path == "/usr" else prefix, path))
                    elif prefix and stat.S_ISCHR(info.st_mode):
                        found[path] = _WHITEOUT
                    else:
                        # No program can set a file's ctime back.
                        found[path] += (info.st_size, info.st_ctime_ns)
    return found


def since(before: FileStates) -> tuple[list[str], list[str]]:
    """What was written, and what was removed."""
    after = scan()
    changed = [path for path, signature in after.items() if before.get(path) != signature]
    removed = [path for path in changed if after[path] == _WHITEOUT or _replaces_folder(path)]
    removed += [
        path for path in before.keys() - after.keys() if (os.path.dirname(path) in after or path.count("/") == 1)
    ]
    return sorted(path for path in changed if after[path] != _WHITEOUT), sorted(removed)


def forbidden(before: FileStates, allowed: list[str]) -> list[str]:
    """The changes that no pattern allows. A pattern allows what it matches, and all below that."""
    written, removed = since(before)
    parents = {os.path.dirname(path) for path in written + removed}
    # A new folder is judged by what is in it.
    paths = {path for path in written + removed if path in before or path not in parents}
    names = [form for pattern in allowed for form in (pattern, pattern.rstrip("/") + "/*")]
    return sorted(p for p in paths if not (_SCRATCH.fullmatch(p) or any(fnmatch.fnmatchcase(p, n) for n in names)))


def _replaces_folder(path: str) -> bool:
    try:
        return os.getxattr(_UPPER + path, "user.overlay.opaque", follow_symlinks=False) == b"y"
    except OSError:
        return False
