"""The Python API. The commands do their work through the same functions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fleet.analysis import open_run
from fleet.analysis.compare.build import compare as _compare
from fleet.analysis.compare.comparison import Comparison
from fleet.analysis.gate.evaluate import gate as _gate
from fleet.analysis.gate.verdict import Verdict
from fleet.engine.arguments import options_from
from fleet.engine.bench import bench as _bench
from fleet.engine.options import Listener
from fleet.results.stored import RESULTS, Run

RunLike = Run | str | Path


def bench(suite: str | Path, *, on_event: Listener | None = None, **options: Any) -> Run:
    """Run a suite. `options` are those of `fleet bench`, with underscores: `vmids="200-204"`, `repeats=3`.

    Raises `InputError` before anything has run. An outage gives a run whose `summary.status` is `incomplete`.
    """
    return _bench(options_from(suite, **options), on_event=on_event)[0]


def load(run: RunLike, out: str | Path = RESULTS) -> Run:
    """Open a run by any name that the commands take."""
    return run if isinstance(run, Run) else open_run(run, Path(out))


def compare(*runs: RunLike, out: str | Path = RESULTS) -> Comparison:
    """The agents of these runs side by side, and which of their differences are real."""
    return _compare([load(run, out) for run in runs])


def gate(
    baseline: RunLike,
    candidate: RunLike,
    *,
    qc: Sequence[str] = (),
    max_cost_per_pass: float | None = None,
    out: str | Path = RESULTS,
) -> Verdict:
    """Whether the candidate should replace the baseline, and why."""
    return _gate(load(baseline, out), load(candidate, out), qc=qc, max_cost_per_pass=max_cost_per_pass)
