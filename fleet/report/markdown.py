"""The report's tables as Markdown, for a pull request or a chat."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fleet.analysis.compare.build import compare
from fleet.report.clipping import clip
from fleet.report.figures import UNKNOWN
from fleet.report.sheet import Column, Line, Sheet, sheet
from fleet.report.suite_section import SuiteSection
from fleet.results.stored import Run

_MOST_DISAGREEMENTS = 50
# Markup, HTML, maths, bare links and mentions; and what would start a list inside a list item.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=\S)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def export(runs: Sequence[Run]) -> Iterator[bytes]:
    comparison = compare(runs)
    blocks = [_bullets(comparison.warnings)]
    for suite in comparison.suites:
        blocks += _chapter(SuiteSection(suite, [run.summary for run in runs]))
    yield ("\n\n".join(filter(None, blocks)) + "\n").encode()


def _chapter(chapter: SuiteSection) -> Iterator[str]:
    yield f"## {_text(chapter.suite.suite)}"
    yield " · ".join(f"{name}: {_text(value)}" for name, value in chapter.facts())
    yield _table(chapter.leaderboard)
    yield _bullets([*chapter.suite.findings, *(remark.text for remark in chapter.remarks)])
    total = len(chapter.suite.disagreements)
    part = f" (the {_MOST_DISAGREEMENTS} widest of {total:,})" if total > _MOST_DISAGREEMENTS else ""
    for title, table in (
        ("Metrics", chapter.measures),
        ("Categories", chapter.categories),
        ("Failures", chapter.failures),
        (f"Disagreements{part}", _disagreements(chapter)),
    ):
        if table.columns:
            yield f"### {title}"
            yield _table(table)


def _disagreements(chapter: SuiteSection) -> Sheet:
    cases = chapter.suite.disagreements[:_MOST_DISAGREEMENTS]
    columns = (
        Column(name, tuple("{}/{}".format(*case.passes[name]) if name in case.passes else UNKNOWN for case in cases))
        for name in (entry.name for entry in chapter.entries)
    )
    return sheet("Case", (Line(case.id) for case in cases), columns)


def _table(table: Sheet) -> str:
    start = 0 if any(line.rank for line in table.lines) else 1
    rows = [
        ["Rank", _text(table.subject), *(_text(column.title) for column in table.columns)],
        ["--:", "---", *("--:" if column.numeric else "---" for column in table.columns)],
    ]
    for index, line in enumerate(table.lines):
        name = _text(f"{line.name} ({line.detail})" if line.detail else line.name)
        rows.append([line.rank or UNKNOWN, name, *(_text(column.cells[index]) for column in table.columns)])
    return "\n".join(f"| {' | '.join(row[start:])} |" for row in rows)


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_text(sentence)}" for sentence in sentences)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub("\ufffd", " ".join(clip(text, 1000).split())))
