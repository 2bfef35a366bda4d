"""A Harbor task, or a folder of them, as a suite."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fleet.errors import InputError
from fleet.suite.model import Suite

if TYPE_CHECKING:
    from fleet.tasks.format.task import TaskCase

_DEPTH = 3
"""How far below the given folder tasks are looked for: data sets group them by organisation or topic."""


def is_task_folder(path: Path) -> bool:
    return path.is_dir() and any(_task_folders(path))


def load_tasks(path: Path) -> "Suite[TaskCase]":
    from fleet.tasks.format.read import read_task
    from fleet.tasks.format.tree import walk

    path = Path(os.path.abspath(path))
    cases: dict[str, TaskCase] = {}
    files: dict[str, Path] = {}
    for folder in _task_folders(path):
        own = walk(folder)
        case = read_task(folder, own)
        if case.id in cases:
            raise InputError(f"{cases[case.id].folder} and {folder} are both named {case.id}. Rename one of them.")
        cases[case.id] = case
        prefix = folder.relative_to(path.parent).as_posix()
        files |= {f"{prefix}/{name}": file for name, file in own.items() if file.is_file() or not any(file.iterdir())}
    if not cases:
        raise InputError(f"{path} holds no task.toml. Give a Harbor task's folder, or a folder of such folders.")
    sha256 = suite_digest({name: case.checksum for name, case in cases.items()})
    return Suite(path, "task", tuple(cases.values()), sha256, files)


def suite_digest(checksums: dict[str, str]) -> str:
    return hashlib.sha256("".join(f"{checksums[name]} {name}\n" for name in sorted(checksums)).encode()).hexdigest()


def _task_folders(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    # A task that lacks its task.toml is found too, so that it is reported and not left out of the count.
    if (folder / "task.toml").is_file() or ((folder / "instruction.md").is_file() and (folder / "tests").is_dir()):
        yield folder
    elif depth:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.name.startswith("."):
                yield from _task_folders(child, depth - 1)
