"""`fleet demo`: the main job with no cluster, server or key."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleet.cli.output import Json, Out, Verbose, console, say
from fleet.errors import Interrupted

if TYPE_CHECKING:
    from fleet.demo.download import DownloadProgress, OnProgress


def command(
    model: Annotated[
        str, typer.Option(metavar="NAME", help="smollm2-135m (270 MB) or smollm2-360m (725 MB).")
    ] = "smollm2-135m",
    out: Out = Path("results"),
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Try fleet here: three local agents, a small real model, and a report.

    The agents share the model and differ in system prompt and parameters. The model is downloaded once. It is tiny,
    so expect low scores.

    \b
    Examples:
      fleet demo
      fleet demo --model smollm2-360m
    """
    from fleet.demo.agents import PROFILES, SUITE, demo_inventory
    from fleet.demo.model import serve

    with ExitStack() as stack:
        with _model_progress(model) as on_progress:
            served = stack.enter_context(serve(on_progress, model, slots=len(PROFILES)))
        from fleet.cli.bench import run_and_show
        from fleet.engine.options import BenchOptions
        from fleet.results.config import Selection, Settings

        selection = Selection(inventory=str(stack.enter_context(demo_inventory(served))))
        options = BenchOptions(suites=(SUITE,), selection=selection, settings=Settings(), out=out)
        try:
            raise typer.Exit(run_and_show(options, json=json))
        except Interrupted:
            raise Interrupted("The demo's model has stopped too, so it cannot be resumed. Run it again.") from None


@contextmanager
def _model_progress(model: str) -> Iterator["OnProgress"]:
    """A bar on a terminal; elsewhere, a line for each stage."""
    from rich import progress

    errors, stages = console(stderr=True), dict[str, progress.TaskID]()
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bars:

        def show(step: "DownloadProgress") -> None:
            if step.stage not in stages:
                stages[step.stage] = bars.add_task(f"{step.stage} {model}", total=step.total)
                if bars.disable:
                    say(f"{step.stage} {model}")
            bars.update(stages[step.stage], completed=step.done, total=step.total)

        yield show
