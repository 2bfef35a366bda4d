"""JUnit XML for CI: a test suite for each agent, a failure for a wrong answer and an error for an outage."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from xml.etree.ElementTree import Element, SubElement, tostring

from fleet.report.clipping import clip
from fleet.results.rows import Row
from fleet.results.stored import Run
from fleet.results.summary import HostSummary, Summary, failure_kind

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_MEMORY = 1 << 20


def export(runs: Sequence[Run]) -> Iterator[bytes]:
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="fleet">\n'
    for run in runs:
        # CI tools merge suites that share a name.
        repeated = sum(other.summary.suite == run.summary.suite for other in runs) > 1
        yield from _suites(run, run.summary.run_id if repeated else run.summary.suite)
    yield b"</testsuites>\n"


def _suites(run: Run, prefix: str) -> Iterator[bytes]:
    """Each agent's cases wait in a file of their own, since their counts are written before them."""
    statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with ExitStack() as stack:
        case_files = {
            h.agent: stack.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY)) for h in run.summary.hosts
        }
        for row in run.rows:
            if row.agent in case_files:
                case_files[row.agent].write(_xml(_case(row, prefix, run.summary)) + b"\n")
                statuses[row.agent][_status(row)] += 1
        for host in run.summary.hosts:
            counts = statuses[host.agent]
            suite = Element(
                "testsuite",
                name=f"{prefix}.{host.agent}",
                tests=str(counts.total()),
                failures=str(counts["failed"]),
                errors=str(counts["error"]),
                skipped="0",
                time=f"{host.total_wall_s or 0:.3f}",
                timestamp=run.summary.timestamp[:19],
                hostname=host.host,
            )
            if properties := _properties(run.summary, host):
                SubElement(suite, "properties").extend(properties)
            yield _xml(suite).removesuffix(b"</testsuite>") + b"\n"
            case_files[host.agent].seek(0)
            yield from case_files[host.agent]
            yield b"</testsuite>\n"


def _properties(summary: Summary, host: HostSummary) -> list[Element]:
    """What the counts of tests and failures would hide."""
    values = {
        "measures": summary.measures if summary.measures != "quality" else None,
        "truncated": host.truncated,
        "misformatted": host.misformatted,
    }
    return [Element("property", name=name, value=str(value)) for name, value in values.items() if value]


def _status(row: Row) -> str:
    return row.status if row.evidence_complete else "error"


def _case(row: Row, prefix: str, summary: Summary) -> Element:
    name = f"{row.id} (attempt {row.attempt})" if summary.settings.repeats > 1 else row.id
    if summary.measures == "valid_output":  # CI tools show a test's name, and seldom its suite's properties.
        name += " gives valid output"
    case = Element("testcase", classname=f"{prefix}.{row.agent}", name=name, time=f"{row.wall_s or 0:.3f}")
    if _status(row) == "passed":
        return case
    reasons = [f"{row.error.kind}: {row.error.message}"] if row.error else []
    reasons += [] if row.evidence_complete else ["Required evidence is missing."]
    reasons += [f"{c.check}: {c.detail or 'failed'}" for c in row.checks if not c.passed]
    kind = failure_kind(row)
    problem = SubElement(
        case,
        "failure" if _status(row) == "failed" else "error",
        type=kind if kind in ("truncated", "format") else row.failure_category or "unclassified",
        message=clip("; ".join(reasons) or f"reward {row.reward}", 1000),
    )
    texts = (("Prompt", row.prompt), ("Answer", row.response))
    problem.text = "\n\n".join(f"{title}:\n{clip(text)}" for title, text in texts if text is not None)
    return case


def _xml(element: Element) -> bytes:
    return _NOT_XML.sub("\ufffd", tostring(element, "unicode", short_empty_elements=False)).encode()
