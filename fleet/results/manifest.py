"""`manifest.json`: the hash of every file of a run, so that a change to any of them shows."""

import os
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fleet.files import sha256_of, write_atomic
from fleet.log import LOG
from fleet.record import Record
from fleet.results.stored import result_path

MANIFEST = "manifest.json"
_UNLISTED = (MANIFEST, "reviews.jsonl", LOG)  # These grow after the run's evidence is complete.
_LITTER = (".DS_Store", "Thumbs.db")  # File managers leave these behind.


class ManifestEntry(Record):
    path: str
    """Relative to the run folder. The merged result, which lies beside it, is listed too."""
    sha256: str
    bytes: int
    status: Literal["ok"] = "ok"


class Manifest(Record):
    files: tuple[ManifestEntry, ...]


def write_manifest(folder: Path) -> None:
    files = _files(folder)
    entries = tuple(
        ManifestEntry(path=name, sha256=sha256_of(path), bytes=path.stat().st_size) for name, path in files.items()
    )
    write_atomic(folder / MANIFEST, Manifest(files=entries).model_dump_json(indent=1))


def check_manifest(folder: Path, only: tuple[str, ...] = ("",)) -> list[str]:
    """What is missing, altered or added, among the paths that begin with one of `only`."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return [f"{MANIFEST} is missing"]
    except ValidationError:
        return [f"{MANIFEST} cannot be read"]
    present = {name: path for name, path in _files(folder).items() if name.startswith(only)}
    problems = []
    for entry in manifest.files:
        if not entry.path.startswith(only):
            continue
        # A run and its result may have been renamed together.
        name = f"../{result_path(folder).name}" if entry.path.startswith("../") else entry.path
        path = present.pop(name, None)
        if path is None:
            problems.append(f"{name} is missing")
        elif path.stat().st_size != entry.bytes or sha256_of(path) != entry.sha256:
            problems.append(f"{name} has been altered")
    return problems + [f"{name} was added after the run" for name in present]


def _files(folder: Path) -> dict[str, Path]:
    found = {
        path.relative_to(folder).as_posix(): path
        for parent, _, names in os.walk(folder)
        for path in (Path(parent, name) for name in names if name not in _LITTER)
    }
    found[f"../{result_path(folder).name}"] = result_path(folder)
    return {name: path for name, path in sorted(found.items()) if name not in _UNLISTED and path.is_file()}
