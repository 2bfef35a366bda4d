"""Running the user's own programs on the controller, with keys masked in their output."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from agent_runner.process import Finished, run_process
from agent_runner.secrets import redact
from fleet.results.stored import Run

_KEPT_OUTPUT = 2000
# Standard output has a size limit, so all output goes to standard error, of which only the end is kept.
_TO_STDERR = ("/bin/sh", "-c", 'exec "$@" >&2', "sh")


def run_program(argv: Sequence[str], timeout: float, environment: Mapping[str, str], cwd: Path | None) -> Finished:
    return run_process(
        (*_TO_STDERR, *argv), timeout=timeout, env={**os.environ, **environment}, cwd=str(cwd) if cwd else None
    )


def secrets_of(runs: Sequence[Run]) -> list[str]:
    names = {host.profile.api_key_env for run in runs for host in run.summary.hosts}
    return [os.environ.get(name, "").strip() for name in {*names, "FLEET_API_KEY", "PROXMOX_TOKEN_SECRET"}]


def output_tail(finished: Finished, secrets: Sequence[str]) -> str:
    return redact(finished.stderr.decode(errors="replace"), secrets).strip()[-_KEPT_OUTPUT:]
