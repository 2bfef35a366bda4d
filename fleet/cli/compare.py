"""`fleet compare`."""

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleet.cli.output import Json, Out, console, plain, print_json

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fleet.analysis.compare.comparison import Comparison
    from fleet.results.summary import Summary

_SHOWN = 15
_ALL_PAIRS_UP_TO = 10


def command(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="RUN...",
            help="Labels, runs, results folders, Harbor job folders, or single agents as RUN@AGENT; or a folder of "
            "experiments. Default: latest.",
        ),
    ] = None,
    metric: Annotated[
        list[Path] | None,
        typer.Option(metavar="SCRIPT", help="Aggregate each agent's rewards with `SCRIPT -i IN -o OUT`. May repeat."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every pair and every disagreement.")] = False,
    out: Out = Path("results"),
    json: Json = False,
) -> None:
    """Show agents side by side, and say which differences are real.

    \b
    Examples:
      fleet compare
      fleet compare before after
      fleet compare nightly~1:vision-ocr nightly:vision-ocr
      fleet compare latest --metric p90_reward.py --json
      fleet compare results/experiments
    """
    from fleet.analysis import open_runs
    from fleet.analysis.compare.build import compare_stored
    from fleet.analysis.opening import without_repeats
    from fleet.errors import InputError
    from fleet.experiment.series import experiments_in, read_series
    from fleet.results.history import commands

    names = list(dict.fromkeys(runs or ["latest"]))
    # A results folder stands for its runs, even if it also holds experiments.
    found = [
        experiments_in(Path(name)) if os.path.isdir(name) and not any(commands(Path(name))) else [] for name in names
    ]
    if any(found):
        if not all(found) or metric:
            raise InputError("Experiments are compared only with experiments, and without --metric. Give runs instead.")
        series = read_series([folder for folders in found for folder in folders])
        if json:
            print_json(series.model_dump(mode="json"))
        else:
            from fleet.cli.comparison_tables import series_table
            from fleet.cli.tables import print_table

            print_table(console(), series_table(series.steps))
        return

    gc.disable()  # Rows hold no cycles. Even at main's threshold, looking for them takes a seventh of the time.
    opened = without_repeats(run for name in names for run in open_runs(name, out))
    comparison = compare_stored(opened, metric or ())
    if json:
        print_json(comparison.model_dump(mode="json"))
    else:
        show_comparison(comparison, [run.summary for run in opened], everything)


def show_comparison(comparison: "Comparison", summaries: "Sequence[Summary]", everything: bool) -> None:
    from rich.text import Text

    from fleet.analysis.wording import counted, some
    from fleet.cli.comparison_tables import suite_tables
    from fleet.cli.tables import print_remarks, print_table
    from fleet.report.suite_section import SuiteSection

    out = console()

    def remark(text: str, style: str = "") -> None:
        out.print(Text(" ".join(plain(text).split()), style))

    for suite in comparison.suites:
        agents = suite.standings
        out.print()
        remark(f"{suite.suite} · {counted(agents[0].cases, 'case')} · {counted(len(agents), 'agent')}", "bold")
        every_pair = everything or len(suite.differences) <= _ALL_PAIRS_UP_TO
        section = SuiteSection(suite, summaries)
        for table in suite_tables(section, None if everything else _SHOWN, every_pair):
            print_table(out, table)
        out.print()
        if not everything and len(suite.disagreements) > _SHOWN:
            remark(f"The agents disagree on {len(suite.disagreements):,} cases. --all lists them.")
        if flaky := list(dict.fromkeys(case for agent in agents for case in agent.flaky)):
            remark(f"Flaky for at least one agent: {some(flaky, len(flaky) if everything else 10)}.")
        print_remarks(out, section.remarks)
        for finding in suite.findings:
            remark(finding)
    for warning in comparison.warnings:
        remark(warning, "yellow")
