"""A table of finished text, which the terminal, Markdown and HTML each draw in their own way."""

from collections.abc import Iterable
from typing import NamedTuple

from fleet.report.figures import UNKNOWN


class Column(NamedTuple):
    title: str
    cells: tuple[str, ...]
    numeric: bool = True
    shades: tuple[float, ...] = ()
    """From 0 to 1 for each cell, where the medium can shade them."""


class Line(NamedTuple):
    """What a row of a sheet is about."""

    name: str
    detail: str | None = None
    rank: str = ""
    muted: bool = False


class Sheet(NamedTuple):
    subject: str
    """The title over the lines' names."""
    lines: tuple[Line, ...]
    columns: tuple[Column, ...]


def sheet(subject: str, lines: Iterable[Line], columns: Iterable[Column]) -> Sheet:
    """Columns in which nothing is known are left out."""
    return Sheet(subject, tuple(lines), tuple(c for c in columns if any(cell != UNKNOWN for cell in c.cells)))
