"""The Python API. The commands do their work through the same functions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from fleet.analysis import open_run, open_runs
from fleet.analysis.compare.build import compare_stored
from fleet.analysis.compare.comparison import Comparison
from fleet.analysis.gate import evaluate
from fleet.analysis.gate.verdict import Verdict
from fleet.core import Listener
from fleet.engine.arguments import BenchArguments, options_from
from fleet.engine.bench import bench as run_bench
from fleet.results.stored import RESULTS, Run

RunLike = Run | str | Path
"""A run, or a name for one: a result file, a run folder, `latest` or a label."""


def bench(suite: str | Path, *, on_event: Listener | None = None, **options: Unpack[BenchArguments]) -> Run:
    """Run a suite, as `fleet bench` does.

    Args:
        suite: A suite file, the name of a shipped suite, or a folder of tasks.
        on_event: Called, from any thread, with each `fleet.core.Message` and `fleet.core.Progress`.
        **options: The command's options with underscores, such as `vmids="200-204"` and `repeats=3`.
            `BenchArguments` lists and explains them.

    Returns:
        The run. After an outage, its `summary.status` is `incomplete`.

    Raises:
        InputError: An option, the suite, the key or the model is wrong. No case was sent.
        OutageError: Ansible or Proxmox could not be used at all, or the results could not be written.
        Interrupted: Ctrl-C stopped the run, which can be resumed.
    """
    return run_bench(options_from(suite, **options), on_event=on_event)[0]


def load(run: RunLike, out: str | Path = RESULTS) -> Run:
    """Open one run.

    Args:
        run: Its name. `RUN@AGENT` is one agent of it.
        out: The results folder in which `latest` and labels are looked up.

    Raises:
        InputError: There is no such run, or the label covers several. `LABEL:SUITE` names one of them.
    """
    return run if isinstance(run, Run) else open_run(run, Path(out))


def compare(*runs: RunLike, out: str | Path = RESULTS) -> Comparison:
    """Set the agents of these runs side by side, and find which of their differences are real.

    Args:
        *runs: Runs or their names. A label stands for every run of its command.
        out: The results folder in which `latest` and labels are looked up.
    """
    return compare_stored([one for run in runs for one in _all_of(run, out)])


def gate(
    baseline: RunLike,
    candidate: RunLike,
    *,
    qc: Sequence[str] = (),
    max_cost_per_pass: float | None = None,
    out: str | Path = RESULTS,
) -> Verdict:
    """Decide whether the candidate should replace the baseline, over all of their suites together.

    Args:
        baseline: The run before the change, or the label of several.
        candidate: The same after the change.
        qc: Shell commands, each run once for each side, that the candidate must pass.
        max_cost_per_pass: The most, in US dollars, that the candidate may spend for each attempt that passes.
        out: The results folder in which `latest` and labels are looked up.
    """
    return evaluate.gate(_all_of(baseline, out), _all_of(candidate, out), qc=qc, max_cost_per_pass=max_cost_per_pass)


def _all_of(run: RunLike, out: str | Path) -> list[Run]:
    return [run] if isinstance(run, Run) else open_runs(run, Path(out))
