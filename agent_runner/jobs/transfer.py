"""Copying files into a trial, and packing the files that it leaves as evidence."""

from __future__ import annotations

import fnmatch
import hashlib
import io
import os
import shutil
import stat
import tarfile
from typing import Any, Sequence

from agent_runner.secrets import Secrets

TOP = "evidence"
MAX_BYTES = 64 << 20
MAX_FILES = 10_000


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def unpack(archive: str, to: str, rename: bool, owner: tuple[int, int], mode: int | None) -> None:
    """Copy as a Dockerfile's COPY does. The archive is the controller's, of plain files and folders."""
    with tarfile.open(archive) as tar:
        rename = rename and not os.path.isdir(to)
        _make_folder(os.path.dirname(to) if rename else to, owner)
        for entry in tar:
            path = to if rename else os.path.join(to, entry.name)
            content = tar.extractfile(entry)
            _make_folder(os.path.dirname(path) if content else path, owner)
            if content:
                remove(path)
                with open(path, "xb") as file:
                    shutil.copyfileobj(content, file)
                os.chown(path, *owner)
            if content or mode is not None:
                os.chmod(path, entry.mode if mode is None else mode)


def _make_folder(path: str, owner: tuple[int, int]) -> None:
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path), owner)
        os.mkdir(path)
        os.chown(path, *owner)


class ArtifactArchive:
    """An archive in the shape of the trial's folder. Links are never followed, and never stored."""

    def __init__(self, folder: str, secrets: Secrets) -> None:
        self._folder, self._secrets = folder, secrets
        self._buffer = io.BytesIO()
        self._tar = tarfile.open(fileobj=self._buffer, mode="w")  # noqa: SIM115
        self._bytes, self._files = MAX_BYTES, MAX_FILES
        self.add("", None)

    def add(self, name: str, content: bytes | None, mode: int = 0o644) -> None:
        entry = tarfile.TarInfo(f"{TOP}/{name}".rstrip("/"))
        entry.type, entry.mode = tarfile.DIRTYPE if content is None else tarfile.REGTYPE, mode
        mask = self._secrets.for_bytes("command")
        content = mask.feed(content or b"") + mask.feed(b"")
        entry.size = len(content)
        self._tar.addfile(entry, io.BytesIO(content))

    def collect(self, source: str, name: str, exclude: Sequence[str]) -> dict[str, Any]:
        """Gives an entry of Harbor's manifest, with the `problem` if it failed."""
        is_folder = os.path.isdir(source) and not os.path.islink(source)
        found = _below(source, exclude) if is_folder else [""]
        if is_folder:
            self.add(name, None)
        problems = []
        for relative in found[: MAX_FILES + 1]:
            try:
                self._take(source + relative, name + relative)
            except (OSError, ValueError) as error:
                problems.append(f"{relative[1:] or 'it'}: {getattr(error, 'strerror', error)}")
        status = "failed" if problems else "ok" if found else "empty"
        return {"type": "directory" if is_folder else "file", "status": status, "problem": "; ".join(problems[:3])}

    def _take(self, path: str, name: str) -> None:
        info = os.lstat(path)
        if info.st_size > self._bytes or not self._files:
            raise ValueError(f"over the limit of {MAX_BYTES >> 20} MiB and {MAX_FILES} files")
        self._files -= 1
        if stat.S_ISDIR(info.st_mode):
            return self.add(name, None)
        if not stat.S_ISREG(info.st_mode):
            raise ValueError("links and special files are not collected")
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            self._bytes -= info.st_size
            return self.add(name, file.read(info.st_size), info.st_mode & 0o777)

    def close(self) -> dict[str, Any]:
        self._tar.close()
        content = self._buffer.getbuffer()
        sha256 = hashlib.sha256(content).hexdigest()
        with open(os.path.join(self._folder, sha256), "wb") as file:
            file.write(content)
        return {"sha256": sha256, "bytes": len(content)}


def _below(source: str, exclude: Sequence[str]) -> list[str]:
    """Small files come first, so that a huge log does not crowd out a reward."""

    def wanted(path: str) -> bool:
        names = (path[len(source) + 1 :], os.path.basename(path))
        return not any(fnmatch.fnmatchcase(name, pattern.rstrip("/")) for name in names for pattern in exclude)

    sizes: dict[str, int] = {}
    for parent, folders, files in os.walk(source):
        folders[:] = [name for name in folders if wanted(os.path.join(parent, name))]
        for path in filter(wanted, (os.path.join(parent, name) for name in folders + files)):
            sizes[path[len(source) :]] = os.path.getsize(path) if os.path.isfile(path) else 0
        if len(sizes) > MAX_FILES:
            break
    return sorted(sizes, key=lambda relative: (sizes[relative], relative))
