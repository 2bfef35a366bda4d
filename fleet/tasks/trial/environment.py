"""Starting a task's environment in a clean sandbox."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from fleet.core import TrialContext
from fleet.errors import HostLost, Interrupted
from fleet.sandbox.machine import SandboxSpec
from fleet.tasks.facts import TrialError
from fleet.tasks.format.task import EnvironmentSpec, PhaseConfig
from fleet.tasks.trial.action_queue import ActionQueue, ExecOptions
from fleet.tasks.trial.layers import Layer, identify
from fleet.tasks.trial.variables import Variables

_this_machines_network = threading.Lock()


@contextmanager
def started(
    environment: EnvironmentSpec, online: bool, context: TrialContext, variables: Variables, scratch: Path
) -> Iterator[tuple[ActionQueue, str]]:
    """An action queue with the environment's start queued, and a description of its real base.

    `online` says whether any of the work to come has the network.
    """
    spec = SandboxSpec(environment.image.base, environment.settings.cpus, environment.settings.memory_mb)
    # A sandbox that did the build is given back, so that the first trial starts exactly as the others do.
    for _ in range(2):
        with context.fresh_sandbox(spec) as sandbox, TemporaryDirectory(dir=scratch) as folder, ExitStack() as turn:
            actions = ActionQueue(sandbox, context, variables, Path(folder))
            base = identify(sandbox, environment.image)
            layer = Layer(environment, base)
            if layer.build_if_missing(actions):
                continue
            if online and sandbox.kind == "bubblewrap":
                turn.enter_context(_alone_on_the_network(actions))
            layer.restore(actions)
            _queue_start(actions, environment)
            yield actions, base.description
            return
    raise TrialError("environment", "the sandbox's system changed while the environment was being built")


def exec_options(environment: EnvironmentSpec, variables: Variables, phase: PhaseConfig | None = None) -> ExecOptions:
    env = {**environment.image.env, **variables.resolve({**environment.settings.env, **(phase.env if phase else {})})}
    network = phase.network if phase else environment.settings.network == "public"
    return ExecOptions((phase.user if phase else None) or environment.image.user, network, env, environment.workdir)


def _queue_start(actions: ActionQueue, environment: EnvironmentSpec) -> None:
    options = exec_options(environment, actions.variables)
    actions.add("open_logs")
    actions.copy({}, environment.workdir)
    if environment.image.entrypoint:
        actions.command("start", "the ENTRYPOINT", options, environment.image.entrypoint, 0)
    actions.wait_healthy(environment.image.healthcheck, "the Dockerfile's HEALTHCHECK", options)
    actions.wait_healthy(environment.settings.healthcheck, "the health check", options)


@contextmanager
def _alone_on_the_network(actions: ActionQueue) -> Iterator[None]:
    """Bubblewrap sandboxes share this machine's ports, so one trial's verifier could reach another's service."""
    while not _this_machines_network.acquire(timeout=0.2):
        if actions.context.cancel.is_set():
            raise Interrupted("Interrupted before a trial began.")
    try:
        yield
    finally:
        with suppress(HostLost):  # Killing the process that holds its namespaces ends all of the trial.
            actions.sandbox.run(f'kill -9 "$(cat {quote(actions.runner.folder)}/holder)"')
        _this_machines_network.release()
