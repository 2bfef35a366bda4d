"""`fleet regrade`."""

from pathlib import Path
from typing import Annotated

import typer

from fleet.cli.output import EndpointAgain, Json, Out, RunName, plain, print_json

_MOST_SHOWN = 30


def command(
    run: RunName,
    suite: Annotated[str | None, typer.Option(metavar="FILE", help="Grade by this suite's checks instead.")] = None,
    out: Out = Path("results"),
    label: Annotated[str | None, typer.Option(metavar="NAME", help="A name for the new run.")] = None,
    endpoint: EndpointAgain = None,
    json: Json = False,
) -> None:
    """Grade a run's answers again, into a new run, and show which verdicts changed. No agent is asked.

    \b
    Examples:
      fleet regrade latest
      fleet regrade before --suite suites/mended.json --label before-mended
    """
    from fleet.cli.outcome import exit_code, show_runs, summary_document
    from fleet.cli.progress import watching
    from fleet.engine.regrade import regrade

    with watching() as listen:
        done = regrade(run, suite, out, label, endpoint, listen)
    if json:
        print_json({**summary_document(done.run), "drift": [change.model_dump() for change in done.drift]})
        raise typer.Exit(exit_code([done.run], None))
    code = show_runs([done.run])
    print(f"\nVerifier drift: {len(done.drift)} of {done.run.summary.total_tests} rows changed.")
    for one in done.drift[:_MOST_SHOWN]:
        change = (
            f"{one.before} -> {one.after}" if one.before != one.after else f"{one.reward_before} -> {one.reward_after}"
        )
        print(plain(f"  {one.agent}  {one.id} #{one.attempt}: {change}"))
    if len(done.drift) > _MOST_SHOWN:
        print("  ... and more; --json lists them all.")
    raise typer.Exit(code)
