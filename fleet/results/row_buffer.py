"""An agent's rows while a run is going on: on disk, so that memory does not grow with the answers."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fleet.results.rows import Row
from fleet.results.stats import AgentStats


class RowBuffer:
    """Rows come in any order and leave in the order of their places."""

    def __init__(self, row_type: type[Row], folder: Path) -> None:
        self.tally = AgentStats()
        self._type = row_type
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 - it lives as long as its rows.
        self._size = 0
        self._spans: dict[int, tuple[int, int]] = {}

    def __contains__(self, place: int) -> bool:
        return place in self._spans

    def __iter__(self) -> Iterator[Row]:
        return map(self._type.model_validate_json, self.lines())

    def add(self, place: int, row: Row) -> None:
        line = row.__pydantic_serializer__.to_json(row)
        written = 0
        try:
            while written < len(line):  # At a stated place, so that a write that fails half way shifts no later row.
                written += os.pwrite(self._file.fileno(), line[written:], self._size + written)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._folder)) from None
        self._spans[place] = (self._size, len(line))
        self._size += len(line)
        self.tally.add(row)

    def lines(self) -> Iterator[bytes]:
        descriptor = self._file.fileno()
        for place in sorted(self._spans):
            offset, size = self._spans[place]
            yield os.pread(descriptor, size, offset)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


@dataclass(frozen=True)
class AllRows:
    """Several agents' rows, one agent after another, as often as they are asked for."""

    parts: Sequence[Iterable[Row]]

    def __iter__(self) -> Iterator[Row]:
        for part in self.parts:
            yield from part
