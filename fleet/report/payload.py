"""The data that the page's script reads: rows, reviews and attachments, as JSON in inert elements."""

import html
import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

from pydantic_core import to_json

from fleet.analysis.reviews import read_reviews
from fleet.report import formats
from fleet.report.attachments import AttachmentRef, Attachments
from fleet.report.clipping import LONGEST_TEXT, clipped
from fleet.report.suite_section import SuiteSection
from fleet.results.rows import ImagegenRow, Row, TaskRow, TtsRow
from fleet.results.stored import Run

_CHUNK = 256 << 10
_ROWS_WITH_FILES = (TtsRow, ImagegenRow, TaskRow)


def element(name: str, value: str, document: bytes) -> bytes:
    """With no `<` in it, nothing in the document can end its element."""
    safe = document.replace(b"<", b"\\u003c")
    return b'<script type="application/json" %s="%s">%s</script>\n' % (name.encode(), html.escape(value).encode(), safe)


def copied_rows(run_index: int, run: Run, row_file: IO[bytes], attachments: Attachments) -> Iterator[Row]:
    """The run's rows, written to `row_file` as they pass, so that comparing them and showing them take one reading."""
    chunk: list[bytes] = []
    size = 0
    for row in run.rows:
        document = row.__pydantic_serializer__.to_json(row, exclude_defaults=True)
        if len(document) > LONGEST_TEXT:
            document = to_json(clipped(row.model_dump(mode="json", exclude_defaults=True)), inf_nan_mode="null")
        chunk.append(document)
        size += len(document)
        if size > _CHUNK:
            row_file.write(element("data-rows", str(run_index), b"[%s]" % b",".join(chunk)))
            chunk, size = [], 0
        if row.inputs or type(row) in _ROWS_WITH_FILES:
            for reference in _files_of(row, run_index, run):
                attachments.add(reference, first=not row.passed)
        yield row
    row_file.write(element("data-rows", str(run_index), b"[%s]" % b",".join(chunk)))


def _files_of(row: Row, run_index: int, run: Run) -> Iterator[AttachmentRef]:
    for path in row.inputs:
        yield AttachmentRef(run_index, run.folder, path, "media")
    if isinstance(row, TtsRow | ImagegenRow) and row.artifact:
        yield AttachmentRef(run_index, run.folder, row.artifact, "media")
    if isinstance(row, TaskRow):
        for path in row.trajectories:
            yield AttachmentRef(run_index, run.folder, path, "trajectory")
        if row.trial:
            yield AttachmentRef(run_index, run.folder, row.trial, "trial")


def files(attachments: Attachments) -> Iterator[bytes]:
    for key, document in attachments.documents():
        yield element("data-file", json.dumps(key), document)


def outline(section: SuiteSection, runs: Sequence[Run]) -> dict[str, Any]:
    """Which rows belong to which of a suite's agents, and the figures that the charts are drawn from."""
    return {
        "modality": section.suite.modality,
        "valid_output_only": section.valid_output_only,
        "runs": [
            {
                "index": run_index,
                "name": section.run_name(run_index),
                "waves": summary.waves,
                "reviews": read_reviews(runs[run_index].folder),
            }
            for run_index, summary in section.runs.items()
        ],
        "agents": [
            {
                "name": entry.name,
                "run": entry.run,
                "agents": [host.agent for host in entry.hosts],
                "model": entry.model,
                "complete": entry.complete,
                "rate": entry.pass_rate,
                "rate_text": formats.percent(entry.pass_rate),
                "interval": entry.pass_rate_ci,
                "latency": entry.latency_s,
                "ttft": entry.ttft_s,
            }
            for entry in section.entries
        ],
    }
