"""A table of formatted text, which the terminal, Markdown and HTML each draw in their own way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from fleet.report.formats import UNKNOWN

_T = TypeVar("_T")


class Column(NamedTuple):
    title: str
    cells: tuple[str, ...]
    numeric: bool = True
    shades: tuple[float, ...] = ()
    """How strongly to tint each cell, from 0 to 1. Only HTML does."""


class RowHeader(NamedTuple):
    """The first cell of a row, which names the agent, case or category."""

    name: str
    detail: str | None = None
    rank: str = ""
    muted: bool = False


class Table(NamedTuple):
    subject: str
    """The title of the first column."""
    row_headers: tuple[RowHeader, ...]
    columns: tuple[Column, ...]


def make_table(subject: str, headers: Iterable[RowHeader], columns: Iterable[Column]) -> Table:
    """Columns in which every cell is unknown are left out."""
    return Table(subject, tuple(headers), tuple(c for c in columns if any(cell != UNKNOWN for cell in c.cells)))


def make_columns(items: Sequence[_T], formatters: Mapping[str, Callable[[_T], str]]) -> list[Column]:
    """A column for each title in `formatters`, with a cell for each item."""
    return [Column(title, tuple(map(formatter, items))) for title, formatter in formatters.items()]
