"""Decoding WAV, FLAC, MP3 and Ogg, a block at a time. Lengths come from the samples, since headers are often wrong."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

MAX_SECONDS = 4 * 3600
SILENCE_RMS = 10 ** (-50 / 20)

Samples = NDArray[np.float32]

_FORMATS = {"WAV": "wav", "WAVEX": "wav", "FLAC": "flac", "MP3": "mp3", "OGG": "ogg"}
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_PLACEHOLDER = 2_000_000_000
"""A declared size from here up means "unknown", as streaming servers write it."""
_FRAMES_A_SECOND = 50
_UNREADABLE = "is not whole WAV, FLAC, MP3 or Ogg audio"


class Sound(NamedTuple):
    format: str
    seconds: float
    audible_seconds: float

    @property
    def mime(self) -> str:
        return "audio/mpeg" if self.format == "mp3" else f"audio/{self.format}"


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, and an MP3 decoder loses the bits that frames share."""
        return False


def _chunks(content: bytes, at: int) -> Iterator[tuple[bytes, int, int]]:
    """(name, start of body, declared size) of up to 64 RIFF chunks."""
    for _ in range(64):
        if at + 8 > len(content) or not _CHUNK_NAME.match(content, at):
            return
        name, size = struct.unpack_from("<4sI", content, at)
        yield name, at + 8, size
        at += 8 + size + size % 2


def _data_chunk(content: bytes) -> tuple[int, int] | None:
    chunks = _chunks(content, 12) if content.startswith(b"RIFF") else ()
    return next(((start, size) for name, start, size in chunks if name == b"data"), None)


def is_cut_short(content: bytes) -> bool:
    start, size = _data_chunk(content) or (0, 0)
    return len(content) - start < size < _PLACEHOLDER


def with_true_length(content: bytes) -> bytes:
    """A WAV whose header gives the bytes received. Streaming servers write a placeholder, or the first piece's size."""
    if not (data := _data_chunk(content)):
        return content
    start, size = data
    after = [(name, at + length) for name, at, length in _chunks(content, start + size + size % 2)]
    ends = [start + size, *(end for name, end in after if name != b"RIFF")]
    if any(0 <= len(content) - end <= 1 for end in ends):
        return content
    sizes = struct.pack("<I", len(content) - 8), struct.pack("<I", len(content) - start)
    return b"".join([b"RIFF", sizes[0], content[8 : start - 4], sizes[1], memoryview(content)[start:]])


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    try:
        with _Stream(io.BytesIO(with_true_length(content))) as file:
            if file.format not in _FORMATS or not 1000 <= file.samplerate <= 384_000:
                raise ValueError(_UNREADABLE)
            yield file
    except soundfile.SoundFileError:
        raise ValueError(_UNREADABLE) from None


def _read(file: Any, count: int) -> Samples:
    samples: Samples = np.nan_to_num(file.read(count, dtype="float32", always_2d=True)).clip(-1, 1).mean(axis=1)
    return samples


def _loudness(samples: Samples, frame: int) -> Samples:
    """The RMS of each whole frame, less its mean, since a constant offset is inaudible."""
    loudness: Samples = samples[: len(samples) // frame * frame].reshape(-1, frame).std(axis=1)
    return loudness


def measure(content: bytes) -> Sound:
    """The recording's format and length. Raises `ValueError` if it does not decode."""
    with _opened(content) as file:
        rate, frame = file.samplerate, file.samplerate // _FRAMES_A_SECOND
        count = audible = 0
        while len(block := _read(file, frame * 500)):
            count += len(block)
            audible += int((_loudness(block, frame) > SILENCE_RMS).sum())
            if count > MAX_SECONDS * rate:
                raise ValueError(f"is longer than {MAX_SECONDS // 3600} hours")
        return Sound(_FORMATS[file.format], count / rate, audible * frame / rate)


def wav_pieces(content: bytes, seconds: float | None) -> Iterator[bytes]:
    """The recording as 16-bit mono WAV files, each at most that long and cut at a pause. No sample is left out."""
    with _opened(content) as file:
        rate = file.samplerate
        most = int(min(seconds or MAX_SECONDS, MAX_SECONDS) * rate)
        margin = rate // 4  # Servers refuse very short audio, so a cut always leaves this much after it.
        held: Samples = np.empty(0, np.float32)
        while True:
            blocks, count = [held], len(held)
            while count < most + margin and len(block := _read(file, min(most + margin - count, 10 * rate))):
                blocks.append(block)
                count += len(block)
            held = np.concatenate(blocks)
            cut = _pause(held[: count - margin], rate) if count > most else count
            piece = io.BytesIO()
            soundfile.write(piece, held[:cut], rate, "PCM_16", format="WAV")
            yield piece.getvalue()
            if cut == count:
                return
            held = held[cut:]


def _pause(samples: Samples, rate: int) -> int:
    """The middle of the quietest fifth of a second, past the first quarter. Shorter dips occur inside words."""
    frame, width = rate // _FRAMES_A_SECOND, _FRAMES_A_SECOND // 5
    energy = np.convolve(_loudness(samples, frame).astype(np.float64) ** 2, np.ones(width), "valid")
    first = len(energy) // 4
    latest = len(energy) - 1 - int(energy[first:][::-1].argmin())
    return (latest + width // 2) * frame
