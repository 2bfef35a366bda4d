"""Rows while a run is going on. They wait on disk, so that memory does not grow with the answers."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fleet.results.rows import Row
from fleet.results.stats import AgentStats

_WRITE_BYTES = 64 * 1024


class RowFile:
    """One nameless file that all of a run's agents share. It lasts as long as anything can read from it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._size = 0
        self._unwritten = bytearray()
        weakref.finalize(self, self._file.close)

    def append(self, line: bytes) -> tuple[int, int]:
        """Returns the line's offset and size."""
        if len(self._unwritten) >= _WRITE_BYTES:
            self._write()
        self._unwritten += line
        return self._size + len(self._unwritten) - len(line), len(line)

    def read(self, offset: int, size: int) -> bytes:
        if offset >= self._size:
            return bytes(self._unwritten[offset - self._size : offset - self._size + size])
        return os.pread(self._file.fileno(), size, offset)

    def _write(self) -> None:
        written = 0
        try:
            while written < len(self._unwritten):  # At a stated offset, so that a failed write can be repeated.
                written += os.pwrite(self._file.fileno(), self._unwritten[written:], self._size + written)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._folder)) from None
        self._size += written
        self._unwritten.clear()


class RowBuffer:
    """One agent's rows. They come in any order, and leave in the order of their attempts."""

    def __init__(self, row_type: type[Row], file: RowFile) -> None:
        self.stats = AgentStats()
        self._type = row_type
        self._file = file
        self._spans: dict[int, tuple[int, int]] = {}

    def __contains__(self, attempt: int) -> bool:
        return attempt in self._spans

    def __iter__(self) -> Iterator[Row]:
        return map(self._type.model_validate_json, self.lines())

    def add(self, attempt: int, row: Row) -> None:
        self._spans[attempt] = self._file.append(row.__pydantic_serializer__.to_json(row))
        self.stats.add(row)

    def lines(self) -> Iterator[bytes]:
        return (self._file.read(*self._spans[attempt]) for attempt in sorted(self._spans))


@dataclass(frozen=True)
class AllRows:
    """Several agents' rows, one agent after another, as often as they are asked for."""

    parts: Sequence[Iterable[Row]]

    def __iter__(self) -> Iterator[Row]:
        for part in self.parts:
            yield from part
