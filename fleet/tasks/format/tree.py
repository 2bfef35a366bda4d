"""A task's files: listing, reading, hashing and packing them."""

import hashlib
import io
import json
import os
import tarfile
from collections.abc import Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from fleet.errors import InputError
from fleet.files import sha256_of
from fleet.suite import documents

Tree = Mapping[str, Path | bytes]
"""Files and folders, or a file's content, by relative path."""

MAX_FILES = 100_000
_LITTER = {".git", "__pycache__", ".DS_Store"}


def walk(folder: Path) -> dict[str, Path]:
    """Everything below `folder`, in order. A link stands for its target, which must be a file in the folder."""
    found: dict[str, Path] = {}
    root = folder.resolve()
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _LITTER]
        for name in {*folders, *files} - _LITTER:
            path = Path(parent, name)
            if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(root)):
                raise InputError(f"{path} is a link to something other than a file of its task. Put a copy there.")
            if not (path.is_file() or path.is_dir()):
                raise InputError(f"{path} is neither a file nor a folder. Remove it from the task.")
            found[path.relative_to(folder).as_posix()] = path
        if len(found) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files, the most that a task may have.")
    return dict(sorted(found.items()))


def below(tree: Mapping[str, Path], folder: str) -> dict[str, Path]:
    return {name.removeprefix(f"{folder}/"): path for name, path in tree.items() if name.startswith(f"{folder}/")}


def without_ignored(tree: Mapping[str, Path], patterns: list[str]) -> dict[str, Path]:
    ignored = GitIgnoreSpec.from_lines(patterns)
    return {name: path for name, path in tree.items() if not ignored.match_file(name + "/" * path.is_dir())}


def read_text(path: Path) -> str:
    """The text of a file as an editor saved it, with any byte-order mark and line ending."""
    return io.StringIO(documents.read_text(path), newline=None).read()


def digest(tree: Tree) -> str:
    def content(item: Path | bytes) -> str:
        if isinstance(item, bytes):
            return hashlib.sha256(item).hexdigest()
        try:
            return "folder" if item.is_dir() else sha256_of(item)
        except OSError as error:
            raise InputError(f"{item} cannot be read: {error.strerror}.") from None

    return hashlib.sha256(json.dumps({name: content(item) for name, item in tree.items()}).encode()).hexdigest()


def is_executable(item: Path | bytes) -> bool:
    return isinstance(item, Path) and bool(item.stat().st_mode & 0o100)


def pack(tree: Tree, archive: Path) -> None:
    """Modes are reduced to git's two, so that a task does not depend on the umask of its checkout."""
    with tarfile.open(archive, "w") as tar:
        for name, item in tree.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755 if is_executable(item) else 0o644
            if isinstance(item, Path) and item.is_dir():
                entry.type = tarfile.DIRTYPE
                tar.addfile(entry)
                continue
            entry.size = len(item) if isinstance(item, bytes) else item.stat().st_size
            with io.BytesIO(item) if isinstance(item, bytes) else item.open("rb") as content:
                tar.addfile(entry, content)
