"""The data that the page's script reads: rows, reviews and attachments, as JSON in inert elements."""

import html
import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

from pydantic_core import to_json

from fleet.analysis.reviews import read_reviews
from fleet.report import figures
from fleet.report.attachments import Attachments, Wanted
from fleet.report.clipping import LONGEST_TEXT, clipped
from fleet.report.suite_section import SuiteSection
from fleet.results.rows import ImagegenRow, Row, TaskRow, TtsRow
from fleet.results.stored import Run

_CHUNK = 256 << 10
_POINTING = (TtsRow, ImagegenRow, TaskRow)


def element(name: str, value: str, document: bytes) -> bytes:
    """With no `<` in it, nothing in the document can end its element."""
    safe = document.replace(b"<", b"\\u003c")
    return b'<script type="application/json" %s="%s">%s</script>\n' % (name.encode(), html.escape(value).encode(), safe)


def copied_rows(place: int, run: Run, spool: IO[bytes], attachments: Attachments) -> Iterator[Row]:
    """The run's rows, written to `spool` as they pass, so that comparing them and showing them take one reading."""
    chunk: list[bytes] = []
    size = 0
    for row in run.rows:
        document = row.__pydantic_serializer__.to_json(row, exclude_defaults=True)
        if len(document) > LONGEST_TEXT:
            document = to_json(clipped(row.model_dump(mode="json", exclude_defaults=True)), inf_nan_mode="null")
        chunk.append(document)
        size += len(document)
        if size > _CHUNK:
            spool.write(element("data-rows", str(place), b"[%s]" % b",".join(chunk)))
            chunk, size = [], 0
        if row.inputs or type(row) in _POINTING:
            for wanted in _files_of(row, place, run):
                attachments.want(wanted, urgent=not row.passed)
        yield row
    spool.write(element("data-rows", str(place), b"[%s]" % b",".join(chunk)))


def _files_of(row: Row, place: int, run: Run) -> Iterator[Wanted]:
    for path in row.inputs:
        yield Wanted(place, run.folder, path, "media")
    if isinstance(row, TtsRow | ImagegenRow) and row.artifact:
        yield Wanted(place, run.folder, row.artifact, "media")
    if isinstance(row, TaskRow):
        for path in row.trajectories:
            yield Wanted(place, run.folder, path, "trajectory")
        if row.trial:
            yield Wanted(place, run.folder, row.trial, "trial")


def files(attachments: Attachments) -> Iterator[bytes]:
    for key, document in attachments.documents():
        yield element("data-file", json.dumps(key), document)


def outline(chapter: SuiteSection, runs: Sequence[Run]) -> dict[str, Any]:
    """Which rows belong to which of a suite's agents, and the figures that the charts are drawn from."""
    return {
        "modality": chapter.suite.modality,
        "runs": [
            {
                "index": place,
                "name": chapter.run_name(place),
                "waves": summary.waves,
                "reviews": read_reviews(runs[place].folder),
            }
            for place, summary in chapter.runs.items()
        ],
        "agents": [
            {
                "name": entry.name,
                "run": entry.run,
                "agents": [host.agent for host in entry.hosts],
                "model": entry.model,
                "complete": entry.complete,
                "rate": entry.pass_rate,
                "rate_text": figures.percent(entry.pass_rate),
                "interval": entry.pass_rate_ci,
                "latency": entry.latency_s,
                "ttft": entry.ttft_s,
            }
            for entry in chapter.entries
        ],
    }
