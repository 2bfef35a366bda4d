"""Where fleet keeps things, and how it writes them."""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fleet.errors import InputError

_PACKAGE = Path(__file__).resolve().parent


def shipped(folder: str) -> Path:
    """`playbooks`, `suites` or `schemas`: inside the package in a wheel, beside it in a checkout."""
    packaged = _PACKAGE / "_data" / folder
    return packaged if packaged.is_dir() else _PACKAGE.parent / folder


def state_dir() -> Path:
    """Private state that outlives a run: locks, and sandboxes' host keys."""
    return _private(Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "fleet")


def cache_dir() -> Path:
    """What can be made again: models, and built task environments."""
    return _private(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleet")


def _private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomic(path: Path, content: str | bytes) -> None:
    with atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def sync_to_disk(*paths: Path) -> None:
    """Make these files, or these folders' lists of names, survive a power cut. A path that is gone is passed over."""
    for path in paths:
        with suppress(FileNotFoundError), _opened(path, os.O_RDONLY) as descriptor:
            os.fsync(descriptor)


def new_folder(parent: Path, names: Iterable[str]) -> Path:
    """Make a results folder in `parent`, with the first of `names` that is free."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for name in names:
            with suppress(FileExistsError):
                (parent / name).mkdir()
                return parent / name
        reason = "Every name is taken"
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        reason = error.strerror or str(error)
    raise InputError(f"Results cannot be written to {parent}: {reason}. Choose another --out.")


@contextmanager
def file_lock(path: Path, *, wait: bool = False, create: bool = False, shared: bool = False) -> Iterator[None]:
    """Lock a file or a folder. The kernel drops the lock when its holder ends, however that happens.

    Raises `BlockingIOError` if another holds it, unless told to `wait`, and `FileNotFoundError` if there is no such
    path, unless told to `create` a file.
    """
    with _opened(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY) as descriptor:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
