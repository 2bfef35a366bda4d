"""The user's QC commands, run once for each side of a gate."""

import os
from collections.abc import Sequence
from pathlib import Path

from agent_runner.secrets import redact
from fleet.analysis.gate.verdict import QcResult, QcRun
from fleet.analysis.user_programs import output_tail, run_program, secrets_of
from fleet.results.stored import Run

QC_TIMEOUT_S = 600.0


def run_qc(
    command: str, baseline: Sequence[Run], candidate: Sequence[Run], timeout: float, cwd: Path | None
) -> QcResult:
    """Run a shell command once for each side. Environment variables tell it which side it is checking."""
    secrets = secrets_of([*baseline, *candidate])

    def once(side: str, runs: Sequence[Run]) -> QcRun:
        hosts = [host for run in runs for host in run.summary.hosts]
        environment = {
            "FLEET_SIDE": side,
            "FLEET_RUN": os.pathsep.join(str(run.folder.absolute()) for run in runs),
            "FLEET_RESULT": os.pathsep.join(str(_result_file(run).absolute()) for run in runs),
            "FLEET_AGENTS": ",".join(dict.fromkeys(host.agent for host in hosts)),
            "FLEET_MODEL": ",".join(dict.fromkeys(host.model for host in hosts if host.model)),
        }
        finished = run_program(("/bin/sh", "-c", command), timeout, environment, cwd)
        return QcRun(
            passed=not finished.timed_out and finished.exit_code == 0,
            exit_code=None if finished.timed_out else finished.exit_code,
            problem=f"still running after {timeout:g} s" if finished.timed_out else None,
            output=output_tail(finished, secrets),
        )

    return QcResult(
        command=redact(command, secrets), baseline=once("baseline", baseline), candidate=once("candidate", candidate)
    )


def _result_file(run: Run) -> Path:
    return run.path if run.path.is_file() else run.folder / "result.json"
