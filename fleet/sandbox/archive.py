"""Unpacking an archive that came from a sandbox, and so cannot be trusted."""

import io
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from fleet.files import atomic

MAX_ENTRIES = 20_000
_MAX_DEPTH = 64


@dataclass(frozen=True, slots=True)
class Unpacked:
    status: Literal["ok", "missing", "too_large"]
    files: tuple[Path, ...] = ()
    """What was written here."""
    skipped: tuple[str, ...] = ()
    """Links, devices and names that cannot be stored safely."""


def unpack(content: bytes, top: str, destination: Path, limit: int) -> Unpacked:
    """Store the plain files and folders at or under `top`. Raises `tarfile.TarError` for a damaged archive."""
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        kept: dict[str, tuple[Path, tarfile.TarInfo]] = {}
        skipped = []
        for count, entry in enumerate(archive, 1):
            if count > MAX_ENTRIES:
                return Unpacked("too_large")
            target = _target_path(entry.name, top, destination)
            # tar stores a file's second name as a reference to its first.
            source = kept[entry.linkname][1] if entry.islnk() and entry.linkname in kept else entry
            if target and (source.isreg() or source.isdir()):
                kept[entry.name] = (target, source)
            else:
                skipped.append(_printable(entry.name))
        if sum(source.size for _, source in kept.values()) > limit:
            return Unpacked("too_large")
        if top not in kept:
            return Unpacked("missing", skipped=tuple(skipped))
        files = []
        for name, (target, source) in kept.items():
            try:
                if stream := archive.extractfile(source):
                    with atomic(target) as file:
                        shutil.copyfileobj(stream, file)
                    target.chmod(0o755 if source.mode & 0o100 else 0o644)
                    files.append(target)
                else:
                    target.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, IsADirectoryError, NotADirectoryError):
                skipped.append(name)
        return Unpacked("ok", tuple(files), tuple(skipped))


def _target_path(name: str, top: str, destination: Path) -> Path | None:
    path = PurePosixPath(name)
    if not path.is_relative_to(top) or path.is_absolute() or ".." in path.parts or name != _printable(name):
        return None
    if len(path.parts) > _MAX_DEPTH or len(name.encode()) > 2048 or any(len(p.encode()) > 255 for p in path.parts):
        return None
    target = destination / path.relative_to(top)
    return target if target.resolve().is_relative_to(destination.resolve()) else None


def _printable(name: str) -> str:
    return "".join(c if c >= " " else "?" for c in name.encode(errors="replace").decode())
