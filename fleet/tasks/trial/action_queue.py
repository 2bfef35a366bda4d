"""One lent sandbox, and the lists of actions that `agent_runner.jobs.trial` carries out in it."""

import tarfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from agent_runner.jobs.transfer import TOP
from fleet.core import TrialContext
from fleet.errors import HostLost, Interrupted
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.record import Record
from fleet.sandbox.archive import unpack
from fleet.sandbox.sandbox import Sandbox
from fleet.tasks.facts import TimeSpan, TrialError
from fleet.tasks.format.config import Healthcheck
from fleet.tasks.format.tree import Tree, pack
from fleet.tasks.trial.variables import Env, Variables
from fleet.wire.chat import Answer, read_answer
from fleet.wire.reply import Fault, Reply

_MAX_EVIDENCE_BYTES = 128 << 20


class ToolResult(Record):
    content: str
    exit_code: int | None = None
    wall_s: float | None = None


class ModelCall(Reply):
    """One call to the model."""

    results: tuple[ToolResult, ...] = ()
    """The shell agent's, in the order of the turn's tool calls."""
    observed: dict[str, str] | None = None
    """What a command agent told the model of the turn before, by call id."""

    @property
    def answer(self) -> Answer:
        """Empty unless this is a valid chat completion."""
        with suppress(AttributeError, LookupError, TypeError):
            return read_answer(self)
        return Answer("")


class Collected(Record):
    type: Literal["file", "directory"]
    status: Literal["ok", "empty", "failed"]
    problem: str


class ActionResult(TimeSpan):
    """The result of one action."""

    problem: str | None = None
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    turns: tuple[ModelCall, ...] = ()
    ending: Fault | None = None
    paths: tuple[str, ...] = ()
    size: int = 0
    entry: Collected | None = None


_RESULTS = TypeAdapter(list[ActionResult])


@dataclass(frozen=True)
class ExecOptions:
    """Who runs a command, and where."""

    user: str | None
    network: bool
    env: Env
    cwd: str


class ActionQueue:
    """Actions are queued, and sent together, since each call to a sandbox takes time."""

    def __init__(self, sandbox: Sandbox, context: TrialContext, variables: Variables, scratch: Path) -> None:
        self.sandbox, self.context = sandbox, context
        self.runner = RunnerClient(sandbox, context.run_id)
        self._settings, self.variables, self._scratch = context.driver.settings, variables, scratch
        self._actions: list[dict[str, Any]] = []
        self._labels: list[tuple[str, str]] = []
        self._files: dict[str, Path] = {}
        self._packed = 0

    def add(self, do: str, label: str = "preparing the sandbox", kind: str = "environment", **action: Any) -> int:
        """Returns the index of its result. `label` and `kind` describe a failure."""
        self._actions.append({"do": do, **action})
        self._labels.append((kind, label))
        return len(self._actions) - 1

    def command(
        self, do: str, label: str, options: ExecOptions, argv: Sequence[str], timeout: float, **more: Any
    ) -> int:
        return self.add(do, label, argv=argv, timeout=timeout, **vars(options), **more)

    def wait_healthy(
        self, check: Healthcheck | None, label: str, options: ExecOptions, kind: str = "environment"
    ) -> None:
        if check:
            pace = {"interval": check.interval_sec, "start_interval": check.start_interval_sec}
            limits = {"start_period": check.start_period_sec, "retries": check.retries, "kind": kind}
            self.command("wait_healthy", label, options, bash(check.command), check.timeout_sec, **pace, **limits)

    def copy(
        self,
        tree: Tree,
        to: str,
        rename: bool = False,
        owner: str | None = None,
        mode: int | None = None,
        label: str = "",
    ) -> None:
        self._packed += 1
        name = f"{self._packed}.tar"
        self._files[name] = self._scratch / name
        pack(tree, self._files[name])
        self.add("copy", label or f"copying files to {to}", file=name, to=to, rename=rename, owner=owner, mode=mode)

    def collect(self, source: str, name: str, exclude: Sequence[str] = ()) -> int:
        return self.add("collect", f"collecting {source}", source=source, name=name, exclude=exclude)

    def perform(self, into: Path | None = None, with_model: bool = False) -> list[ActionResult]:
        """Carry out what is queued, and store what it collected in `into`. Raises `TrialError`."""
        context, labels = self.context, self._labels
        batch = Batch(
            [{"key": "trial", "kind": "trial", "actions": self._actions}],
            timeout=self._settings.timeout,
            max_retries=self._settings.max_retries,
            endpoint=context.endpoint if with_model else None,
            secrets=self.variables.secrets,
            files=self._files,
        )
        self._actions, self._labels, self._files = [], [], {}
        replies = list(self.runner.run(batch, context.cancel, self._scratch))
        if not replies:
            raise Interrupted("Interrupted during a trial.")
        reply = replies[0]
        if reply.fault or not reply.artifact:
            raise HostLost(f"{self.sandbox.name}: {reply.fault.message if reply.fault else 'it sent no evidence'}")
        archive = self._scratch / reply.artifact.sha256
        try:
            results = _RESULTS.validate_python(reply.body)
            if into and unpack(archive.read_bytes(), TOP, into, _MAX_EVIDENCE_BYTES).status != "ok":
                raise HostLost(f"{self.sandbox.name} sent more evidence than it was asked for")
        except (tarfile.TarError, ValidationError):
            raise HostLost(f"{self.sandbox.name} sent results that cannot be read") from None
        finally:
            archive.unlink()
        for result, (kind, label) in zip(results, labels, strict=False):
            if result.problem is not None:
                raise TrialError(kind, f"{label} failed: {result.problem}")
        if len(results) != len(labels):
            raise HostLost(f"{self.sandbox.name} sent {len(results)} results for {len(labels)} actions")
        return results


def bash(command: str) -> list[str]:
    return ["bash", "-c", command]
