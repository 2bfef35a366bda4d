"""Tables for the terminal, and the one that ends a bench."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fleet.analysis.wording import counted
from fleet.cli.output import console, plain
from fleet.report import leaderboard as board
from fleet.report.sheet import Column, Sheet
from fleet.results.stored import Run

_GAP = 2
_FOLDED_NAME = 16
"""Names are folded down to this width only if that keeps a table in one piece."""
_WHOLE_NAME = 32
_CELL_WIDTH = 28
_SHORT_TITLE = 6
_REMARK_LENGTH = 600


def show_run(run: Run) -> None:
    summary, out = run.summary, console()
    entries = board.entries(summary)
    facts = [summary.model, counted(len(entries), "agent"), f"concurrency {summary.concurrency}"]
    out.print()
    out.print(Text.assemble((_line(summary.suite), "bold"), "  ", _line(" · ".join(filter(None, facts)))))
    print_sheet(out, board.leaderboard(entries))
    remarks = [*board.remarks(entries), *board.shard_totals(summary)]
    if remarks:
        out.print()
    for text, serious in remarks:
        short = text if len(text) <= _REMARK_LENGTH else text[:_REMARK_LENGTH] + "…"
        out.print(Text(_line(short), style="yellow" if serious else ""))


def print_sheet(out: Console, sheet: Sheet) -> None:
    """Columns that do not fit go on in a further table, so that no figure is ever cut."""
    rank_width = max((len(line.rank) for line in sheet.lines), default=0)
    room = out.width - (rank_width + _GAP if rank_width else 0)
    longest = _widest([sheet.subject, *(line.name for line in sheet.lines)])
    pieces = list(_pieces(sheet.columns, room - min(longest, _FOLDED_NAME)))
    if len(pieces) > 1:
        pieces = list(_pieces(sheet.columns, room - min(longest, _WHOLE_NAME, room // 2)))
    for number, columns in enumerate(pieces):
        spare = max(room - sum(_width(column) + _GAP for column in columns), 1)
        names = _names(sheet, spare, with_details=number == 0)
        width = _widest([sheet.subject, *(text for name in names for text in name.plain.splitlines())])
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        if rank_width:
            table.add_column("#", justify="right", width=rank_width)
        table.add_column(Text(_line(sheet.subject)), width=min(width, spare), overflow="fold")
        for column in columns:
            title, width = Text(_line(column.title)), _width(column)
            table.add_column(title, justify="right" if column.numeric else "left", width=width, overflow="fold")
        for index, line in enumerate(sheet.lines):
            cells = [names[index], *(Text(_line(column.cells[index])) for column in columns)]
            table.add_row(*([line.rank] if rank_width else []), *cells, style="yellow" if line.muted else None)
        out.print()
        out.print(table)


def _names(sheet: Sheet, room: int, with_details: bool) -> list[Text]:
    """A line's detail goes beside its name if there is room, and else beneath it."""
    names = [Text(_line(line.name)) for line in sheet.lines]
    longest = max((name.cell_len for name in names), default=0)
    beside = longest + _GAP + _widest(_line(line.detail or "") for line in sheet.lines) <= room
    for name, line in zip(names, sheet.lines, strict=True):
        if with_details and line.detail:
            name.append(" " * (longest + _GAP - name.cell_len) if beside else "\n").append(_line(line.detail), "dim")
    return names


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)


def _pieces(columns: tuple[Column, ...], room: int) -> Iterator[list[Column]]:
    piece: list[Column] = []
    for column in columns:
        if piece and sum(_width(each) + _GAP for each in (*piece, column)) > room:
            yield piece
            piece = []
        piece.append(column)
    yield piece


def _width(column: Column) -> int:
    """Enough for the cells, and for the title on two lines."""
    words = _line(column.title).split()
    title = min(_widest((" ".join(words[:cut]), " ".join(words[cut:]))) for cut in range(len(words) + 1))
    return min(max(title, min(len(column.title), _SHORT_TITLE), _widest(map(_line, column.cells))), _CELL_WIDTH)


def _line(text: str) -> str:
    """On one line, so that a name or a message cannot pass for a row of the table."""
    return " ".join(plain(text).split())
