"""`fleet_setup` and `fleet_version_command`, which mean the same for a suite's cases and for a task."""

import threading

from fleet.hosts.runner_client import Batch, RunnerClient, StoppedEarly
from fleet.results.config import Agent, Profile
from fleet.wire.endpoint import Endpoint

SETUP_S = 1800


def setup_argv(profile: Profile) -> list[str] | None:
    """`fleet_setup` runs in bash where there is one, and stops at the first command that fails."""
    in_best_shell = 'exec "$(command -v bash || echo /bin/sh)" -ec "$0"'
    return ["/bin/sh", "-c", in_best_shell, profile.setup] if profile.setup else None


def install(
    agent: Agent, runner: RunnerClient, in_sandbox: bool, endpoint: Endpoint | None, cancel: threading.Event
) -> str | None:
    """Run `fleet_setup`, in a sandbox only, and return what `fleet_version_command` prints."""
    setup = setup_argv(agent.profile) if in_sandbox else None
    steps = {"fleet_setup": setup, "fleet_version_command": agent.profile.version_command}
    jobs = [{"key": name, "kind": "command", "argv": argv, "timeout": SETUP_S} for name, argv in steps.items() if argv]
    if not jobs:
        return None
    version = None
    for reply in list(runner.run(Batch(jobs, endpoint=endpoint), cancel)):
        if reply.fault:
            raise StoppedEarly(f"{agent.name}: {reply.key} failed: {reply.fault.message}")
        if reply.key == "fleet_version_command":
            version = (reply.stdout or reply.stderr or "").strip()[:500]
    return version
