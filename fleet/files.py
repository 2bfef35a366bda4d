"""Where fleet keeps things, and how it writes them."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
