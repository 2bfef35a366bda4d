"""The user's own programs: QC commands for the gate, and scripts that aggregate rewards."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from agent_runner.process import Finished, run_process
from agent_runner.secrets import redact
from fleet.analysis.comparison import Comparison
from fleet.analysis.verdict import QcResult, QcRun
from fleet.errors import InputError
from fleet.results.rows import Row, TaskRow
from fleet.results.stored import Run

QC_TIMEOUT_S = 600.0
METRIC_TIMEOUT_S = 120.0

_MAX_OUTPUT = 2**20
_KEPT_OUTPUT = 2000
# All output goes to standard error, of which the end is kept: a talkative test suite must not fail for talking.
_QUIETLY = ("/bin/sh", "-c", 'exec "$@" >&2', "sh")


def run_qc(
    command: str, baseline: Sequence[Run], candidate: Sequence[Run], timeout: float, cwd: Path | None
) -> QcResult:
    """Run a shell command once for each side, which its environment describes."""
    secrets = _secrets([*baseline, *candidate])

    def once(side: str, runs: Sequence[Run]) -> QcRun:
        hosts = [host for run in runs for host in run.summary.hosts]
        environment = {
            "FLEET_SIDE": side,
            "FLEET_RUN": os.pathsep.join(str(run.folder.absolute()) for run in runs),
            "FLEET_RESULT": os.pathsep.join(str(_result_file(run).absolute()) for run in runs),
            "FLEET_AGENTS": ",".join(dict.fromkeys(host.agent for host in hosts)),
            "FLEET_MODEL": ",".join(dict.fromkeys(host.model for host in hosts if host.model)),
        }
        finished = _run(("/bin/sh", "-c", command), timeout, environment, cwd)
        return QcRun(
            passed=not finished.timed_out and finished.exit_code == 0,
            exit_code=None if finished.timed_out else finished.exit_code,
            problem=f"still running after {timeout:g} s" if finished.timed_out else None,
            output=_tail(finished, secrets),
        )

    return QcResult(
        command=redact(command, secrets), baseline=once("baseline", baseline), candidate=once("candidate", candidate)
    )


def _result_file(run: Run) -> Path:
    return run.path if run.path.is_file() else run.folder / "result.json"


def check_metric(script: Path) -> list[str]:
    """How the script is started. Call this before a run, so that a wrong path costs nothing."""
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
    """Harbor's protocol: `SCRIPT -i IN -o OUT`, with one reward object or `null` to a line. It sees only a copy."""
    argv = check_metric(script)
    with tempfile.TemporaryDirectory(prefix="fleet-metric-") as folder:
        given, written = Path(folder, "rewards.jsonl"), Path(folder, "metric.json")
        with given.open("w") as file:
            file.writelines(json.dumps(_rewards(row)) + "\n" for row in rows)
        finished = _run((*argv, "-i", str(given), "-o", str(written)), METRIC_TIMEOUT_S, {}, None)
        if finished.timed_out:
            raise InputError(f"The metric script {script} was still running after {METRIC_TIMEOUT_S:g} s.")
        if finished.exit_code:
            raise InputError(f"The metric script {script} exited with {finished.exit_code}: {_tail(finished, secrets)}")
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
    secrets = _secrets(runs)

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


def _run(argv: Sequence[str], timeout: float, environment: Mapping[str, str], cwd: Path | None) -> Finished:
    return run_process(
        (*_QUIETLY, *argv), timeout=timeout, env={**os.environ, **environment}, cwd=str(cwd) if cwd else None
    )


def _secrets(runs: Sequence[Run]) -> list[str]:
    names = {host.profile.api_key_env for run in runs for host in run.summary.hosts}
    return [os.environ.get(name, "").strip() for name in {*names, "FLEET_API_KEY", "PROXMOX_TOKEN_SECRET"}]


def _tail(finished: Finished, secrets: Sequence[str]) -> str:
    return redact(finished.stderr.decode(errors="replace"), secrets).strip()[-_KEPT_OUTPUT:]
