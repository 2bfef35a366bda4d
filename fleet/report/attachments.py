"""The files that rows point at, encoded to be embedded in the page."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json, to_json

from fleet.report import media
from fleet.report.clipping import clipped

MIB = 1 << 20
BUDGET = 32 * MIB
"""For all of a report's attachments, as they are written."""

_LARGEST_FILE = 64 * MIB
_LARGEST_AUDIO = 8 * MIB
_LOG_TAIL = 16 << 10
_AUDIO_SUFFIXES = {".wav", ".mp3", ".flac", ".ogg", ".oga", ".opus"}
_OVER_BUDGET = f"the report's {BUDGET // MIB} MiB for attachments were used up"

Kind = Literal["media", "trajectory", "trial"]


class AttachmentRef(NamedTuple):
    run: int
    folder: Path
    path: str
    kind: Kind


class _LeftOut(Exception):
    """Says why a file is not in the report."""


class Attachments:
    """Notes which files are needed, then reads them one at a time. Those of rows that did not pass come first."""

    def __init__(self, budget: int = BUDGET) -> None:
        self._left = budget
        self._first: dict[AttachmentRef, bool] = {}
        self._seen: dict[bytes, str] = {}

    def add(self, reference: AttachmentRef, first: bool) -> None:
        self._first[reference] = first or self._first.get(reference, False)

    def documents(self) -> Iterator[tuple[str, bytes]]:
        """Each file's key, `RUN:PATH`, and JSON that holds it, names an identical file, or says why it is absent."""
        for reference in sorted(self._first, key=lambda reference: not self._first[reference]):
            key = f"{reference.run}:{reference.path}"
            try:
                yield key, self._document(key, reference)
            except _LeftOut as reason:
                yield key, to_json({"absent": str(reason)})

    def _document(self, key: str, reference: AttachmentRef) -> bytes:
        if self._left <= 0:
            raise _LeftOut(_OVER_BUDGET)
        try:
            document = to_json(_READERS[reference.kind](reference.folder, reference.path), inf_nan_mode="null")
        except FileNotFoundError:
            raise _LeftOut("it is missing from the run folder") from None
        except (OSError, ValueError, RuntimeError):
            raise _LeftOut("it cannot be read") from None
        digest = hashlib.sha256(document).digest()
        if digest in self._seen:
            return to_json({"same": self._seen[digest]})
        self._left -= len(document)
        if self._left < 0:
            raise _LeftOut(_OVER_BUDGET)
        self._seen[digest] = key
        return document


def _inside(folder: Path, path: str | Path) -> Path:
    """Paths in rows are data: neither they nor a link may lead out of the run folder."""
    target = (folder / path).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise _LeftOut("it lies outside the run folder")
    return target


def _file(folder: Path, path: str | Path, limit: int = _LARGEST_FILE) -> Path:
    target = _inside(folder, path)
    if target.stat().st_size > limit:
        raise _LeftOut(f"it is larger than {limit // MIB} MiB")
    if not target.is_file():
        raise _LeftOut("it is not a file")
    return target


def _media(folder: Path, path: str) -> dict[str, Any]:
    try:
        if Path(path).suffix.lower() in _AUDIO_SUFFIXES:
            return {"audio": media.audio_copy(_file(folder, path, _LARGEST_AUDIO))}
        image, reduced = media.image_copy(_file(folder, path))
    except media.TooLarge as reason:
        raise _LeftOut(str(reason)) from None
    return {"image": image, "reduced": reduced}


def _trajectory(folder: Path, path: str) -> dict[str, Any]:
    return {"trajectory": clipped(from_json(_file(folder, path, 16 * MIB).read_bytes()))}


def _trial(folder: Path, path: str) -> dict[str, Any]:
    """The end of what the verifier printed, for the trial or for each of its steps."""
    trial = _inside(folder, path)
    logs = {}
    for pattern in ("verifier/test-std*.txt", "steps/*/verifier/test-std*.txt"):
        for log in sorted(trial.glob(pattern), reverse=True):
            with _file(folder, log.absolute()).open("rb") as file:
                start = file.seek(max(0, log.stat().st_size - _LOG_TAIL))
                if tail := file.read().decode(errors="replace"):
                    logs[log.relative_to(trial).as_posix()] = f"[{start:,} bytes left out]\n{tail}" if start else tail
    return {"logs": logs}


_READERS: dict[Kind, Callable[[Path, str], dict[str, Any]]] = {
    "media": _media,
    "trajectory": _trajectory,
    "trial": _trial,
}
