"""The user's `--metric` scripts, which aggregate rewards."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fleet.analysis.compare.comparison import Comparison
from fleet.analysis.user_programs import output_tail, run_program, secrets_of
from fleet.errors import InputError
from fleet.results.rows import Row, TaskRow
from fleet.results.stored import Run

METRIC_TIMEOUT_S = 120.0
_MAX_OUTPUT = 2**20


def check_metric(script: Path) -> list[str]:
    """The command that starts the script. Call this before a run, so that a wrong path is found at once."""
    if not script.is_file():
        raise InputError(f"The metric script {script} is not a file.")
    path = str(script.absolute())
    if script.suffix.lower() != ".py":
        if not os.access(script, os.X_OK):
            raise InputError(f"The metric script {script} is neither a .py file nor executable. Run: chmod +x {script}")
        return [path]
    # Harbor runs every script through uv, which is needed only for those that list their own dependencies.
    uv = shutil.which("uv") if b"# /// script" in script.read_bytes() else None
    return [uv, "run", "--script", path] if uv else [sys.executable, path]


def run_metric(script: Path, rows: Iterable[Row], secrets: Sequence[str] = ()) -> dict[str, object]:
    """Harbor's protocol: `SCRIPT -i IN -o OUT`, with one reward object or `null` to a line. It gets only a copy."""
    argv = check_metric(script)
    with tempfile.TemporaryDirectory(prefix="fleet-metric-") as folder:
        given, written = Path(folder, "rewards.jsonl"), Path(folder, "metric.json")
        with given.open("w") as file:
            file.writelines(json.dumps(_rewards(row)) + "\n" for row in rows)
        finished = run_program((*argv, "-i", str(given), "-o", str(written)), METRIC_TIMEOUT_S, {}, None)
        if finished.timed_out:
            raise InputError(f"The metric script {script} was still running after {METRIC_TIMEOUT_S:g} s.")
        if finished.exit_code:
            raise InputError(
                f"The metric script {script} exited with {finished.exit_code}: {output_tail(finished, secrets)}"
            )
        try:
            fits = written.is_file() and written.stat().st_size <= _MAX_OUTPUT
            figures = json.loads(written.read_bytes(), parse_constant=lambda _: None) if fits else None
        except (ValueError, RecursionError):
            figures = None
    if not isinstance(figures, dict):
        raise InputError(f"The metric script {script} must write one JSON object, under 1 MiB, to the path after -o.")
    return figures


def with_metrics(comparison: Comparison, runs: Sequence[Run], scripts: Sequence[Path]) -> Comparison:
    """`compare(runs)` with each script's figures for each agent."""
    names = [script.stem for script in scripts]
    names = names if len(set(names)) == len(names) else list(map(str, scripts))
    secrets = secrets_of(runs)

    def figures(run: Run, agents: Sequence[str]) -> Mapping[str, dict[str, object]]:
        return {
            name: run_metric(script, (row for row in run.rows if row.agent in agents), secrets)
            for name, script in zip(names, scripts, strict=True)
        }

    suites = []
    for suite in comparison.suites:
        standings = (s.model_copy(update={"custom_metrics": figures(runs[s.run], s.agents)}) for s in suite.standings)
        suites.append(suite.model_copy(update={"standings": tuple(standings)}))
    return comparison.model_copy(update={"suites": tuple(suites)})


def _rewards(row: Row) -> Mapping[str, float] | None:
    if row.reward is None:
        return None
    return row.rewards if isinstance(row, TaskRow) and row.rewards else {"reward": row.reward}
