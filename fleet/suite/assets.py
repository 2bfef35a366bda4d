"""The files that cases name: finding them, checking that they decode, and their paths in a frozen copy."""

import hashlib
import posixpath
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from fleet.files import sha256_of
from fleet.results.config import FORMAT_VERSION
from fleet.wire.requests import Media

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_IMAGE_BYTES = 32 * 2**20
MAX_AUDIO_BYTES = 256 * 2**20
MAX_PIXELS = 64_000_000
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")

_OUTSIDE = "_outside"


@dataclass(frozen=True, slots=True)
class Asset:
    name: str
    """Its path inside a frozen copy of the suite."""
    path: Path
    mime: str
    sha256: str

    @property
    def media(self) -> Media:
        return Media(self.path, self.mime)

    @property
    def in_run(self) -> str:
        return f"suite/{self.name}"


class Assets:
    """The files of one suite, and the context of its validators. A file is read once, however many cases name it."""

    def __init__(self, folder: Path, format_version: int = FORMAT_VERSION) -> None:
        self.folder = folder
        self.format_version = format_version
        self.files: dict[str, Path] = {}
        self.hashes: dict[str, str] = {}
        self._known: dict[tuple[str, object], Asset] = {}

    def add(self, written: Any, inspect: Callable[[Path], str], max_bytes: int) -> Asset:
        if not isinstance(written, str) or not written.strip() or "\0" in written:
            raise ValueError("must be a file's path")
        if (written, inspect) not in self._known:
            name, path = self._locate(written)
            try:
                if not path.is_file():
                    raise ValueError(f"is not a file (looked for {path}); paths are relative to the suite")
                if path.stat().st_size > max_bytes:
                    raise ValueError(f"is larger than {max_bytes // 2**20} MiB")
                digest = sha256_of(path)
                self._known[written, inspect] = Asset(name, path, inspect(path), digest)
            except OSError as error:
                raise ValueError(f"{written} cannot be read: {error.strerror}") from None
            except ValueError as error:
                raise ValueError(f"{written[:200]} {error}") from None
            self.files[name], self.hashes[name] = path, digest
        return self._known[written, inspect]

    def _locate(self, written: str) -> tuple[str, Path]:
        portable = written.replace("\\", "/")
        if not portable.startswith(("/", "~/")) and ".." not in portable.split("/"):
            return posixpath.normpath(portable), self.folder / portable
        # A frozen copy keeps such a file under a name made from the reference, so the suite needs no rewriting.
        name = f"{_OUTSIDE}/{hashlib.sha256(portable.encode()).hexdigest()[:16]}/{posixpath.basename(portable)}"
        if (self.folder / name).is_file():
            return name, self.folder / name
        return name, Path(portable).expanduser() if portable.startswith("~/") else self.folder / portable


def is_format_1(info: ValidationInfo) -> bool:
    """Whether a validator is reading the frozen suite of a format 1 run, which no newer rule may refuse or change."""
    return isinstance(info.context, Assets) and info.context.format_version == 1


def decode_image(source: Path | BinaryIO, reduced: bool = False) -> "Image":
    """Raises `ValueError`, with what is wrong. A `reduced` JPEG is read to its end, but at an eighth of its size."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source, formats=IMAGE_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if reduced:
                image.draft(None, (1, 1))
            image.load()
    except Image.DecompressionBombError:
        raise ValueError(f"has more than {MAX_PIXELS // 10**6} million pixels") from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise ValueError("is not a whole PNG, JPEG, WebP or GIF image") from None
    return image


def _inspect_image(path: Path) -> str:
    try:
        kind = str(decode_image(path, reduced=True).format).lower()
    except ValueError as error:
        raise ValueError(f"{error}; save it again as one that fleet can send") from None
    return "image/jpeg" if kind == "mpo" else f"image/{kind}"


def _inspect_audio(path: Path) -> str:
    from fleet.suite.audio import is_cut_short, measure

    content = path.read_bytes()
    if is_cut_short(content):
        raise ValueError("ends before its header says it does; copy or record it again")
    sound = measure(content)
    if not sound.seconds:
        raise ValueError("holds no audio")
    return sound.mime


def _asset(inspect: Callable[[Path], str], max_bytes: int) -> PlainValidator:
    def validate(written: Any, info: ValidationInfo) -> Asset:
        assert isinstance(info.context, Assets)
        return info.context.add(written, inspect, max_bytes)

    return PlainValidator(validate, json_schema_input_type=str)


_BY_CONTENT = PlainSerializer(lambda asset: asset.sha256, return_type=str)
ImageFile = Annotated[Asset, _asset(_inspect_image, MAX_IMAGE_BYTES), _BY_CONTENT]
AudioFile = Annotated[Asset, _asset(_inspect_audio, MAX_AUDIO_BYTES), _BY_CONTENT]
