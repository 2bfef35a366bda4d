"""`fleet gate`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleet.cli.output import Json, Out, console, plain, print_json

if TYPE_CHECKING:
    from fleet.analysis.gate.verdict import Verdict

_RUN = "A label (all of its suites), LABEL:SUITE, a run or a Harbor job folder. RUN@AGENT is one agent of it."
_COLOURS = {"promote": "green", "promote-with-monitoring": "green", "hold": "yellow", "needs-review": "yellow"}


def command(
    baseline: Annotated[str, typer.Option(metavar="RUN", help=f"What you have now. {_RUN}")],
    candidate: Annotated[str, typer.Option(metavar="RUN", help="What might replace it.")],
    qc: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND",
            help="A release check of your own, run for each side with FLEET_SIDE, FLEET_RUN and FLEET_RESULT set. "
            "May repeat.",
        ),
    ] = None,
    qc_timeout: Annotated[float, typer.Option(metavar="S", help="A QC command that takes longer has failed.")] = 600,
    max_cost_per_pass: Annotated[
        float | None, typer.Option(metavar="USD", help="Revert a candidate whose passes cost more.")
    ] = None,
    out: Out = Path("results"),
    json: Json = False,
) -> None:
    """Decide whether a change really helped: promote, hold or revert.

    Exits with 0 to promote, 1 to hold or revert, 2 if blocked, and 3 if the evidence needs review.

    \b
    Examples:
      fleet gate --baseline before --candidate after
      fleet gate --baseline nightly~1 --candidate nightly
      fleet gate --baseline latest@planner --candidate latest@coder
      fleet gate --baseline before --candidate after --qc ./release-check.sh --json
    """
    from fleet.analysis import open_runs
    from fleet.analysis.gate.evaluate import gate

    gc.disable()  # Rows hold no cycles. Even at main's threshold, looking for them takes a seventh of the time.
    verdict = gate(
        open_runs(baseline, out),
        open_runs(candidate, out),
        qc=qc or (),
        qc_timeout=qc_timeout,
        max_cost_per_pass=max_cost_per_pass,
    )
    if json:
        print_json(verdict.model_dump(mode="json"))
    else:
        show_verdict(verdict)
    raise typer.Exit(verdict.exit_code)


def show_verdict(verdict: "Verdict") -> None:
    from rich.table import Table
    from rich.text import Text

    from fleet.cli.comparison_tables import verdict_tables
    from fleet.cli.tables import print_table

    out = console()

    def section(title: Text, items: list[str]) -> None:
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for item in items:
            grid.add_row(" -", Text(" ".join(plain(item).split())))
        if items:
            out.print("", title, grid, sep="\n")

    changed = [f"{change.variable}: {change.baseline} → {change.candidate}" for change in verdict.changes]
    section(Text("Changed", "bold"), changed)
    for table in verdict_tables(verdict):
        print_table(out, table)
    failed = [result for result in verdict.qc if not result.candidate.passed and result.candidate.output]
    section(Text("QC output", "bold"), [f"{result.command}: {result.candidate.output[-400:]}" for result in failed])
    style = f"bold {_COLOURS.get(verdict.decision, 'red')}"
    section(Text.assemble(("Decision: ", "bold"), (verdict.decision, style)), list(verdict.reasons))
    section(Text("Remaining risk", "bold"), list(verdict.remaining_risk))
