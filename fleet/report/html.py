"""The report as one HTML file that needs no network."""

import base64
import hashlib
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template
from pydantic_core import to_json

from fleet.analysis.compare.build import compare
from fleet.files import atomic
from fleet.report import payload
from fleet.report.attachments import BUDGET, MIB, Attachments
from fleet.report.subsections import subsections
from fleet.report.suite_section import SuiteSection
from fleet.results.stored import Run

_PAGE = Path(__file__).with_name("page")
_STYLES = ("page.css", "cases.css")
_SCRIPTS = ("dom.js", "store.js", "media.js", "trajectory.js", "detail.js", "grid.js", "charts.js", "main.js")


def write_report(runs: Sequence[Run], path: Path) -> None:
    with atomic(path) as file, closing(export(runs, scratch=path.parent)) as pieces:
        file.writelines(pieces)


def export(runs: Sequence[Run], scratch: Path | None = None) -> Generator[bytes, None, None]:
    """The file, piece by piece. Rows wait in `scratch` while they are compared, since the tables come before them."""
    attachments = Attachments()
    style = "".join((_PAGE / name).read_text("utf-8") for name in _STYLES)
    script = '"use strict";\n' + "".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    with tempfile.TemporaryFile(dir=scratch) as row_file:
        copying = [replace(run, rows=payload.copied_rows(i, run, row_file, attachments)) for i, run in enumerate(runs)]
        comparison = compare(copying, disagreements=False)
        sections = [SuiteSection(suite, [run.summary for run in runs]) for suite in comparison.suites]
        yield _static_html(sections, comparison.warnings, style, script).encode()
        yield payload.element("id", "suites", to_json([payload.outline(section, runs) for section in sections]))
        row_file.seek(0)
        yield from row_file
    yield from payload.files(attachments)
    yield f"<script>{script}</script>\n</body>\n</html>\n".encode()


def _static_html(sections: Sequence[SuiteSection], warnings: Sequence[str], style: str, script: str) -> str:
    laid_out = [(section, subsections(section)) for section in sections]
    if len(sections) == 1:
        contents = [(f"{part.anchor}-1", part.title) for part in laid_out[0][1]]
    else:
        contents = [(f"suite-{number}", section.suite.suite) for number, section in enumerate(sections, 1)]
    return template().render(
        title=", ".join(section.suite.suite for section in sections),
        contents=contents,
        sections=laid_out,
        warnings=warnings,
        style=style,
        policy=_policy(style, script),
        budget_mib=BUDGET // MIB,
    )


@cache
def template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, optimized=False)
    return environment.from_string((_PAGE / "report.html.j2").read_text("utf-8"))


def _policy(style: str, script: str) -> str:
    """The page may run its own script and style, show its own media, and do nothing else."""
    style_hash, script_hash = (base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (style, script))
    return (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; "
        "img-src data:; media-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
