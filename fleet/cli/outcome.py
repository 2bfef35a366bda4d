"""How a command that made runs ends: their tables or summaries, and its exit code."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from fleet.cli.output import plain, print_json, say
from fleet.cli.tables import show_run
from fleet.modalities.quality import require_quality
from fleet.results.stored import Run


def show_runs(
    runs: Sequence[Run], as_json: bool = False, fail_under: float | None = None, metrics: Sequence[Path] = ()
) -> int:
    """One run's JSON is its summary; several runs' is `{"runs": [...]}`."""
    if as_json:
        documents = [{**summary_document(run), "custom_metrics": _custom_metrics(run, metrics)} for run in runs]
        print_json(documents[0] if len(documents) == 1 else {"runs": documents})
    else:
        for run in runs:
            show_run(run)
            for agent, figures in _custom_metrics(run, metrics).items():
                print(plain(f"{agent}: {json.dumps(figures)}"))
            print(plain(f"\nResult: {run.path}\nReport: {run.folder / 'report.html'}"), flush=True)
    return exit_code(runs, fail_under)


def _custom_metrics(run: Run, scripts: Sequence[Path]) -> dict[str, object]:
    """What each `--metric` script makes of each agent's rewards."""
    if not scripts:
        return {}
    from fleet.analysis.compare.build import compare
    from fleet.analysis.compare.metrics import with_metrics

    (suite,) = with_metrics(compare([run]), [run], scripts).suites
    return {standing.name: standing.custom_metrics for standing in suite.standings}


def summary_document(run: Run) -> dict[str, object]:
    paths = {"path": str(run.path), "report": str(run.folder / "report.html")}
    return {**paths, **run.summary.model_dump(mode="json", exclude={"results", "waves"})}


def exit_code(runs: Sequence[Run], fail_under: float | None) -> int:
    """3 if a run is incomplete, 1 if an agent's pass rate is below `fail_under`, and else 0."""
    if unfinished := [str(run.folder) for run in runs if run.summary.status != "complete"]:
        say(f"Incomplete. Fix the cause, then finish it with: {shlex.join(['fleet', 'resume', *unfinished])}")
        return 3
    if fail_under is None:
        return 0
    below = []
    for summary in (run.summary for run in runs):
        require_quality(summary.suite, summary.modality, summary.measures)
        # The shards of a run together count as one agent.
        rates = [("the agents", summary)] if summary.settings.shard else [(h.agent, h) for h in summary.hosts]
        below += [f"{name} on {summary.suite} ({t.pass_rate:.1f}%)" for name, t in rates if t.pass_rate < fail_under]
    if below:
        say(f"Under {fail_under:g}%: {', '.join(below)}.")
    return 1 if below else 0
