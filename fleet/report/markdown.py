"""The report's tables as Markdown, for a pull request or a chat."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fleet.analysis.compare.build import compare
from fleet.report.clipping import clip
from fleet.report.comparisons import disagreements_table
from fleet.report.formats import UNKNOWN
from fleet.report.suite_section import SuiteSection
from fleet.report.table import Table
from fleet.results.stored import Run

_MAX_DISAGREEMENTS = 50
# Markup, HTML, maths, bare links and mentions; and what would start a list inside a list item.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=\S)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def export(runs: Sequence[Run]) -> Iterator[bytes]:
    comparison = compare(runs)
    blocks = [_bullets(comparison.warnings)]
    for suite in comparison.suites:
        blocks += _section(SuiteSection(suite, [run.summary for run in runs]))
    yield ("\n\n".join(filter(None, blocks)) + "\n").encode()


def _section(section: SuiteSection) -> Iterator[str]:
    yield f"## {_text(section.suite.suite)}"
    yield " · ".join(f"{name}: {_text(value)}" for name, value in section.facts())
    yield _table(section.leaderboard)
    yield _bullets([*section.suite.findings, *(remark.text for remark in section.remarks)])
    total = len(section.suite.disagreements)
    part = f" (the {_MAX_DISAGREEMENTS} widest of {total:,})" if total > _MAX_DISAGREEMENTS else ""
    for title, table in (
        ("Metrics", section.metrics),
        ("Categories", section.categories),
        ("Failures", section.failures),
        (f"Disagreements{part}", disagreements_table(section.suite, _MAX_DISAGREEMENTS)),
    ):
        if table.columns:
            yield f"### {title}"
            yield _table(table)


def _table(table: Table) -> str:
    start = 0 if any(header.rank for header in table.row_headers) else 1
    rows = [
        ["Rank", _text(table.subject), *(_text(column.title) for column in table.columns)],
        ["--:", "---", *("--:" if column.numeric else "---" for column in table.columns)],
    ]
    for index, header in enumerate(table.row_headers):
        name = _text(f"{header.name} ({header.detail})" if header.detail else header.name)
        rows.append([header.rank or UNKNOWN, name, *(_text(column.cells[index]) for column in table.columns)])
    return "\n".join(f"| {' | '.join(row[start:])} |" for row in rows)


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_text(sentence)}" for sentence in sentences)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub("\ufffd", " ".join(clip(text, 1000).split())))
