"""The files that rows point at, made fit to be carried inside a page."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json, to_json

from fleet.report.clipping import clipped

MIB = 1 << 20
BUDGET = 32 * MIB
"""For all of a report's attachments, as they are written."""

_LARGEST_FILE = 64 * MIB
_LARGEST_AUDIO = 8 * MIB
_LARGEST_IMAGE = 200 << 10
_THUMBNAIL = (1024, 1024)
_LOG_TAIL = 16 << 10
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_AUDIO = {
    ".wav": "wav",
    ".mp3": "mpeg",
    ".flac": "flac",
    ".ogg": "ogg",
    ".oga": "ogg",
    ".opus": "ogg",
    ".m4a": "mp4",
    ".mp4": "mp4",
    ".aac": "aac",
    ".webm": "webm",
}
_OVER_BUDGET = f"the report's {BUDGET // MIB} MiB for attachments were used up"

Kind = Literal["media", "trajectory", "trial"]


class Wanted(NamedTuple):
    run: int
    folder: Path
    path: str
    kind: Kind


class _LeftOut(Exception):
    """Says why a file is not in the report."""


class Attachments:
    """Notes which files are wanted, then reads them one at a time. Those of rows that did not pass come first."""

    def __init__(self, budget: int = BUDGET) -> None:
        self._left = budget
        self._urgent: dict[Wanted, bool] = {}
        self._seen: dict[bytes, str] = {}

    def want(self, wanted: Wanted, urgent: bool) -> None:
        self._urgent[wanted] = urgent or self._urgent.get(wanted, False)

    def documents(self) -> Iterator[tuple[str, bytes]]:
        """Each file's key, `RUN:PATH`, and a JSON object that holds it, names its twin, or says why it is absent."""
        for wanted in sorted(self._urgent, key=lambda wanted: not self._urgent[wanted]):
            key = f"{wanted.run}:{wanted.path}"
            try:
                yield key, self._document(key, wanted)
            except _LeftOut as reason:
                yield key, to_json({"absent": str(reason)})

    def _document(self, key: str, wanted: Wanted) -> bytes:
        if self._left <= 0:
            raise _LeftOut(_OVER_BUDGET)
        try:
            document = to_json(_READERS[wanted.kind](wanted.folder, wanted.path), inf_nan_mode="null")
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
    suffix = Path(path).suffix.lower()
    if suffix in _AUDIO:
        return {"audio": _address(f"audio/{_AUDIO[suffix]}", _file(folder, path, _LARGEST_AUDIO).read_bytes())}
    file = _file(folder, path)
    if suffix in _IMAGES and file.stat().st_size <= _LARGEST_IMAGE:
        return {"image": _address(f"image/{_IMAGES[suffix]}", file.read_bytes())}
    return {"image": _address("image/jpeg", _thumbnail(file)), "reduced": True}


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _thumbnail(file: Path) -> bytes:
    from PIL import Image, ImageOps

    try:
        with Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")) as image:
            image.thumbnail(_THUMBNAIL)
            small = ImageOps.exif_transpose(image).convert("RGBA")
    except (Image.DecompressionBombError, SyntaxError):
        raise _LeftOut("it is not an image that can be shown") from None
    page = Image.new("RGB", small.size, "white")
    page.paste(small, mask=small)
    buffer = io.BytesIO()
    page.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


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
