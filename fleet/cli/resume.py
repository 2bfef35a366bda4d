"""`fleet resume`."""

from pathlib import Path
from typing import Annotated

import typer

from fleet.cli.output import EndpointAgain, Json, Out, Timeout, Verbose


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="A result file, run folder, `latest` or label.")],
    out: Out = Path("results"),
    endpoint: EndpointAgain = None,
    timeout: Timeout = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Finish a run that was interrupted or met an outage. No graded answer is asked for again.

    \b
    Examples:
      fleet resume latest
      fleet resume results/2027-01-04/vision-ocr/vision-ocr-20270104_101500
    """
    from fleet.cli.outcome import show_runs
    from fleet.cli.progress import watching
    from fleet.engine.resume import resume
    from fleet.results.stored import locate_all

    folders = dict.fromkeys(folder for run in runs for folder in locate_all(run, out))
    with watching() as listen:
        finished = [resume(folder, out, endpoint, listen, timeout) for folder in folders]
    raise typer.Exit(show_runs(finished, json))
