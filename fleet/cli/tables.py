"""Drawing tables in the terminal, and the leaderboard that ends `fleet bench`."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from fleet.analysis.wording import counted
from fleet.checks.base import brief
from fleet.cli.output import console, plain
from fleet.report.leaderboard import Remark, entries_of, leaderboard, remarks, shard_totals
from fleet.report.table import Column, Table
from fleet.results.stored import Run

_GAP = 2
_FOLDED_NAME = 16
"""Names are wrapped down to this width only if that keeps a table in one piece."""
_WHOLE_NAME = 32
_CELL_WIDTH = 28
_SHORT_TITLE = 6
_REMARK_LENGTH = 600


def show_run(run: Run) -> None:
    summary, out = run.summary, console()
    entries = entries_of(summary)
    facts = [summary.model, counted(len(entries), "agent"), f"concurrency {summary.concurrency}"]
    out.print()
    out.print(Text.assemble((_one_line(summary.suite), "bold"), "  ", _one_line(" · ".join(filter(None, facts)))))
    print_table(out, leaderboard(entries, summary.measures))
    if notes := [*remarks(entries, summary), *shard_totals(summary)]:
        out.print()
        print_remarks(out, notes)


def print_remarks(out: Console, notes: Iterable[Remark]) -> None:
    for text, serious in notes:
        out.print(Text(_one_line(brief(text, _REMARK_LENGTH)), style="yellow" if serious else ""))


def print_table(out: Console, table: Table) -> None:
    """Columns that do not fit go on in a further table, so that no figure is ever cut."""
    rank_width = max((len(header.rank) for header in table.row_headers), default=0)
    room = out.width - (rank_width + _GAP if rank_width else 0)
    longest = _widest([table.subject, *(header.name for header in table.row_headers)])
    pieces = list(_pieces(table.columns, room - min(longest, _FOLDED_NAME)))
    if len(pieces) > 1:
        pieces = list(_pieces(table.columns, room - min(longest, _WHOLE_NAME, room // 2)))
    for number, columns in enumerate(pieces):
        spare = max(room - sum(_width(column) + _GAP for column in columns), 1)
        names = _names(table, spare, with_details=number == 0)
        width = _widest([table.subject, *(text for name in names for text in name.plain.splitlines())])
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        if rank_width:
            drawn.add_column("#", justify="right", width=rank_width)
        drawn.add_column(Text(_one_line(table.subject)), width=min(width, spare), overflow="fold")
        for column in columns:
            title, width = Text(_one_line(column.title)), _width(column)
            drawn.add_column(title, justify="right" if column.numeric else "left", width=width, overflow="fold")
        for index, header in enumerate(table.row_headers):
            cells = [names[index], *(Text(_one_line(column.cells[index])) for column in columns)]
            drawn.add_row(*([header.rank] if rank_width else []), *cells, style="yellow" if header.muted else None)
        out.print()
        out.print(drawn)


def _names(table: Table, room: int, with_details: bool) -> list[Text]:
    """A row's detail goes beside its name if there is room, and else beneath it."""
    names = [Text(_one_line(header.name)) for header in table.row_headers]
    longest = max((name.cell_len for name in names), default=0)
    beside = longest + _GAP + _widest(_one_line(header.detail or "") for header in table.row_headers) <= room
    for name, header in zip(names, table.row_headers, strict=True):
        if with_details and header.detail:
            name.append(" " * (longest + _GAP - name.cell_len) if beside else "\n")
            name.append(_one_line(header.detail), "dim")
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
    words = _one_line(column.title).split()
    title = min(_widest((" ".join(words[:cut]), " ".join(words[cut:]))) for cut in range(len(words) + 1))
    return min(max(title, min(len(column.title), _SHORT_TITLE), _widest(map(_one_line, column.cells))), _CELL_WIDTH)


def _one_line(text: str) -> str:
    """On one line, so that a name or a message cannot pass for a row of the table."""
    return " ".join(plain(text).split())
