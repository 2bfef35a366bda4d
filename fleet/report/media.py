"""Copies of images and audio as `data:` URLs, holding only the pixels or the samples.

A report is made to be passed on, and a file's metadata can say where a photo was taken or who was recorded.
"""

import base64
import io
import struct
from collections.abc import Iterator
from pathlib import Path

_SMALL_IMAGE_BYTES = 200 << 10
_SIDE_OF_SMALL_IMAGE = 2048
_SIDE_OF_LARGE_IMAGE = 1024
_MAX_SAMPLES = 8_000_000
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}


class TooLarge(Exception):
    """The file would decode to more than a report carries."""


def image_copy(file: Path) -> tuple[str, bool]:
    """The URL, and whether the copy has fewer pixels or less quality than the file."""
    small = file.stat().st_size <= _SMALL_IMAGE_BYTES
    # Dropping a PNG's other chunks needs no decoding. With EXIF, the pixels may have to be turned upright.
    if small and (chunks := list(_png_chunks(file.read_bytes()))) and all(name != b"eXIf" for name, _ in chunks):
        kept = (chunk for name, chunk in chunks if name in _PNG_PIXEL_CHUNKS)
        return _data_url("image/png", b"".join([_PNG_SIGNATURE, *kept])), False
    return _data_url("image/jpeg", _as_jpeg(file, _SIDE_OF_SMALL_IMAGE if small else _SIDE_OF_LARGE_IMAGE)), True


def audio_copy(file: Path) -> str:
    """As 16-bit mono: WAV if the file is, and else FLAC."""
    import soundfile

    from fleet.suite.audio import with_true_length

    copy = io.BytesIO()
    with soundfile.SoundFile(io.BytesIO(with_true_length(file.read_bytes()))) as source:
        if source.frames > _MAX_SAMPLES:
            raise TooLarge(f"it is longer than {_MAX_SAMPLES // source.samplerate:,} seconds")
        samples = source.read(dtype="float32", always_2d=True).mean(axis=1).clip(-1, 1)
        kind = "wav" if source.format.startswith("WAV") else "flac"
        soundfile.write(copy, samples, source.samplerate, "PCM_16", format=kind)
    return _data_url(f"audio/{kind}", copy.getvalue())


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name and all of its bytes, up to the end of the image. Nothing for another format."""
    if not content.startswith(_PNG_SIGNATURE):
        return
    start, name = len(_PNG_SIGNATURE), b""
    while name != b"IEND" and start + 8 <= len(content):
        size, name = struct.unpack_from(">I4s", content, start)
        yield name, content[start : start + size + 12]
        start += size + 12


def _as_jpeg(file: Path, longest_side: int) -> bytes:
    from PIL import Image, ImageOps

    try:
        with Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")) as image:
            image.thumbnail((longest_side, longest_side))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise TooLarge("it has too many pixels") from None
    except SyntaxError as error:  # Pillow's word for a damaged file.
        raise ValueError(error) from None
    # A new image has no metadata for `save` to carry over.
    copy = Image.new("RGB", upright.size, "white")
    copy.paste(upright, mask=upright)
    buffer = io.BytesIO()
    copy.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
