"""Every row as CSV, in which no text can become a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from fleet.analysis.reviews import read_reviews
from fleet.report.clipping import clip
from fleet.report.outcomes import outcome_of
from fleet.results.rows import ROW_TYPES
from fleet.results.stored import Run

# OWASP's list for CSV injection, with the full-width signs that some East Asian spreadsheets also take.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00]*[=+\-@＝＋－＠]")
# Excel ends a cell at 32,767 UTF-16 units and reads what is left as new cells, in which a formula would count.
_LONGEST_CELL = 16_000


def export(runs: Sequence[Run]) -> Iterator[bytes]:
    fields = dict.fromkeys(name for run in runs for name in ROW_TYPES[run.summary.modality].model_fields)
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff".encode() + _record(["run_id", "suite", *fields, "review", "review_note", "outcome", "measures"])
    for run in runs:
        summary = run.summary
        reviews = {(r.agent, r.id, r.attempt): (r.verdict, r.note) for r in read_reviews(run.folder)}
        for row in run.rows:
            values = row.model_dump(mode="json")
            review = reviews.get((row.agent, row.id, row.attempt), (None, None))
            outcome = outcome_of(row, summary.measures)
            yield _record([summary.run_id, summary.suite, *map(values.get, fields), *review, outcome, summary.measures])


def _record(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(map(_cell, values))
    return line.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False) if value else None
    if isinstance(value, str):
        text = clip(value, _LONGEST_CELL)
        return f"'{text}" if _FORMULA.match(text) else text
    return value
