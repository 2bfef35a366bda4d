"""`fleet report`: runs as one HTML file, or as CSV, JUnit or Markdown."""

import importlib
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fleet.cli.output import Json, Out, plain, print_json


class Format(StrEnum):
    html = "html"
    csv = "csv"
    junit = "junit"
    markdown = "markdown"


# Each format's module in fleet.report, and the suffixes that ask for it.
_FORMATS = {
    Format.html: ("html", (".html", ".htm")),
    Format.csv: ("spreadsheet", (".csv",)),
    Format.junit: ("junit", (".xml",)),
    Format.markdown: ("markdown", (".md", ".markdown")),
}


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...", help="Labels, LABEL:SUITE, result files, run or results folders. Default: latest."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where to write; - is standard output. Default: fleet-report.html, or standard output for an export.",
        ),
    ] = None,
    wanted: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="Default: by --output's suffix, then html.")
    ] = None,
    out: Out = Path("results"),
    json: Json = False,
) -> None:
    """Write runs as one offline HTML file, or export them.

    \b
    Examples:
      fleet report latest
      fleet report before after --output change.html
      fleet report results/*/vision-ocr/*.json
      fleet report latest --format junit --output fleet.xml
      fleet report latest --format markdown
    """
    from fleet.analysis import open_runs
    from fleet.analysis.opening import without_repeats
    from fleet.errors import InputError

    suffix = output.suffix.lower() if output else ""
    chosen = wanted or next((name for name, (_, suffixes) in _FORMATS.items() if suffix in suffixes), Format.html)
    module, suffixes = _FORMATS[chosen]
    if output is None:
        output = Path(f"fleet-report{suffixes[0]}" if chosen is Format.html or json else "-")
    if json and str(output) == "-":
        raise InputError("--json and --output - both want standard output. Give --output a file.")
    runs = without_repeats(run for name in names or ["latest"] for run in open_runs(name, out))
    pieces = importlib.import_module(f"fleet.report.{module}").export(runs)
    if str(output) == "-":
        _print(pieces)
        return
    path = _save(pieces, output.expanduser().absolute())
    if json:
        print_json({"path": str(path), "format": chosen.value, "runs": [run.summary.run_id for run in runs]})
    else:
        print(plain(path))


def _print(pieces: Iterable[bytes]) -> None:
    if sys.stdout.isatty():
        pieces = (plain(piece.decode()).encode() for piece in pieces)
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def _save(pieces: Iterable[bytes], path: Path) -> Path:
    from fleet.errors import InputError
    from fleet.files import atomic
    from fleet.results.stored import CONFIG

    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Give --output a file's name, or - for standard output.")
    target = path.resolve()
    if target.suffix.lower() in (".json", ".jsonl"):
        raise InputError(f"A report is not JSON, and {path} may be a result. Give --output another name.")
    for folder in target.parents:
        if (folder / CONFIG).is_file() and (folder / "hosts").is_dir():
            raise InputError(f"{path} is inside a run folder, which holds evidence. Give --output a path outside it.")
    with atomic(target) as file:
        file.writelines(pieces)
    return path
