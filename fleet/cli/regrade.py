"""`fleet regrade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleet.cli.output import EndpointAgain, Json, Out, RunName, Verbose, plain, print_json

if TYPE_CHECKING:
    from fleet.engine.regrade import Regraded

_MAX_SHOWN = 30


def command(
    run: RunName,
    suite: Annotated[str | None, typer.Option(metavar="FILE", help="Grade by this suite's checks instead.")] = None,
    out: Out = Path("results"),
    label: Annotated[str | None, typer.Option(metavar="NAME", help="A name for the new run.")] = None,
    endpoint: EndpointAgain = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Grade a run's answers again, into a new run, and show which verdicts changed. No agent is asked.

    \b
    Examples:
      fleet regrade latest
      fleet regrade before --suite suites/corrected.json --label before-corrected
    """
    from fleet.cli.outcome import exit_code, show_runs, summary_document
    from fleet.cli.progress import watching
    from fleet.engine.regrade import regrade
    from fleet.engine.store import new_run_id
    from fleet.results.stored import locate, locate_all

    # Another suite's checks fit one run only, and `locate` refuses a label that covers several.
    folders = [locate(run, out)] if suite else locate_all(run, out)
    command_id = new_run_id()
    with watching() as listen:
        regraded = [regrade(folder, suite, out, label, endpoint, listen, command_id) for folder in folders]
    runs = [done.run for done in regraded]
    if json:
        documents = [
            {**summary_document(done.run), "drift": [one.model_dump() for one in done.drift]} for done in regraded
        ]
        print_json(documents[0] if len(documents) == 1 else {"runs": documents})
        raise typer.Exit(exit_code(runs, None))
    code = show_runs(runs)
    for done in regraded:
        _show_drift(done)
    raise typer.Exit(code)


def _show_drift(done: "Regraded") -> None:
    summary = done.run.summary
    print(plain(f"\nVerifier drift: {len(done.drift)} of {summary.total_tests} rows changed in {summary.suite}."))
    for one in done.drift[:_MAX_SHOWN]:
        before, after = (one.before, one.after) if one.before != one.after else (one.reward_before, one.reward_after)
        print(plain(f"  {one.agent}  {one.id} #{one.attempt}: {before} -> {after}"))
    if len(done.drift) > _MAX_SHOWN:
        print("  ... and more; --json lists them all.")
