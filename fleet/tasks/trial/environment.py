"""Starting a task's environment in a clean sandbox."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from fleet.errors import HostLost, Interrupted
from fleet.results.config import Settings
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.work import WorkContext
from fleet.tasks.facts import TrialError
from fleet.tasks.format.task import EnvironmentSpec, PhaseConfig
from fleet.tasks.trial.action_queue import ActionQueue, ExecOptions
from fleet.tasks.trial.layers import Layer, identify
from fleet.tasks.trial.variables import Variables

_this_machines_network = threading.Lock()


@contextmanager
def started(
    place: EnvironmentSpec, online: bool, context: WorkContext, settings: Settings, variables: Variables, scratch: Path
) -> Iterator[tuple[ActionQueue, str]]:
    """A station with the environment's start queued, and a description of its real base.

    `online` says whether any of the work to come has the network.
    """
    shape = SandboxSpec(place.image.base, place.settings.cpus, place.settings.memory_mb)
    # A sandbox that did the build is given back, so that the first trial starts exactly as the others do.
    for _ in range(2):
        with context.fresh(shape) as sandbox, TemporaryDirectory(dir=scratch) as folder, ExitStack() as turn:
            station = ActionQueue(sandbox, context, settings, variables, Path(folder))
            base = identify(sandbox, place.image)
            layer = Layer(place, base)
            if layer.build_if_missing(station):
                continue
            if online and sandbox.kind == "bubblewrap":
                turn.enter_context(_alone_on_the_network(station))
            layer.restore(station)
            _queue_start(station, place)
            yield station, base.description
            return
    raise TrialError("environment", "the sandbox's system changed while the environment was being built")


def shell_in(place: EnvironmentSpec, variables: Variables, role: PhaseConfig | None = None) -> ExecOptions:
    env = {**place.image.env, **variables.resolve({**place.settings.env, **(role.env if role else {})})}
    network = role.network if role else place.settings.network == "public"
    return ExecOptions((role.user if role else None) or place.image.user, network, env, place.workdir)


def _queue_start(station: ActionQueue, place: EnvironmentSpec) -> None:
    shell = shell_in(place, station.variables)
    station.add("open_logs")
    station.copy({}, place.workdir)
    if place.image.entrypoint:
        station.command("start", "the ENTRYPOINT", shell, place.image.entrypoint, 0)
    station.wait_healthy(place.image.healthcheck, "the Dockerfile's HEALTHCHECK", shell)
    station.wait_healthy(place.settings.healthcheck, "the health check", shell)


@contextmanager
def _alone_on_the_network(station: ActionQueue) -> Iterator[None]:
    """Bubblewrap sandboxes share this machine's ports, so one trial's verifier could reach another's service."""
    while not _this_machines_network.acquire(timeout=0.2):
        if station.context.stop.is_set():
            raise Interrupted("Interrupted before a trial began.")
    try:
        yield
    finally:
        with suppress(HostLost):  # The end of the holder is the end of every process of the trial.
            station.sandbox.run(f'kill -9 "$(cat {quote(station.runner.folder)}/holder)"')
        _this_machines_network.release()
