"""What workers do on hosts and in sandboxes. All of this runs on workers' threads, and sees no run state."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fleet.core import TrialContext, TrialRequest
from fleet.engine.workers import AgentPrepared, MachineUsed, Post, Replied, SandboxLent
from fleet.errors import HostLost, InputError, Interrupted
from fleet.hosts.runner_client import Batch, RunnerClient, StoppedEarly
from fleet.results.journal import is_outage, sync_journal
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.pool import Pool
from fleet.sandbox.sandbox import Sandbox
from fleet.wire.reply import Fault, Reply

log = logging.getLogger(__name__)

RunnerSource = Callable[[Post], AbstractContextManager[RunnerClient]]


@dataclass(frozen=True)
class BatchOrder:
    """One agent's batch, with what must succeed before it."""

    agent: str
    runner: RunnerSource
    batch: Batch
    artifacts: Path
    cancel: threading.Event
    prepare: Callable[[RunnerClient], str | None] | None = None
    setup: Batch | None = None

    def perform(self, post: Post) -> None:
        with self.runner(post) as runner:
            if self.prepare:
                post(AgentPrepared(self.prepare(runner)))
            if self.setup and (outage := self._run(runner, self.setup, post)):
                raise StoppedEarly(f"{self.agent} could not prepare for the cases: {outage.message}")
            self._run(runner, self.batch, post)

    def _run(self, runner: RunnerClient, batch: Batch, post: Post) -> Fault | None:
        """Returns the first outage among the replies."""
        return _relay(runner, runner.pages(batch, self.cancel, self.artifacts), post)


@contextmanager
def on_host(runner: RunnerClient, post: Post) -> Iterator[RunnerClient]:
    with _timed(runner.name, False, post):
        yield runner


@contextmanager
def in_sandbox(pool: Pool, run_id: str, purpose: str, journal: Path, post: Post) -> Iterator[RunnerClient]:
    with lend(pool, purpose, post, SandboxSpec()) as sandbox:
        try:
            yield RunnerClient(sandbox, run_id)
        finally:
            sync_journal(journal)  # The reset that follows destroys the sandbox's own copy.


@contextmanager
def lend(pool: Pool, purpose: str, post: Post, spec: SandboxSpec) -> Iterator[Sandbox]:
    with pool.fresh(purpose, spec) as sandbox, _timed(sandbox.name, True, post):
        post(SandboxLent(sandbox.name, time.time()))
        yield sandbox


def run_trial(key: str, request: TrialRequest, context: Callable[[Post], TrialContext], post: Post) -> None:
    """A trial that cannot be run gets a reply too, so that its row names the cause."""

    def answer(reply: Reply) -> None:
        post(Replied([reply.model_copy(update={"key": key})]))

    try:
        answer(request.perform(context(post)))
    except InputError as error:
        answer(Reply(fault=Fault(kind="unsupported", message=str(error))))
    except HostLost as error:
        answer(Reply(fault=Fault(kind="sandbox", message=str(error))))
        raise


def collect_leftovers(runner: RunnerClient, artifacts: Path | None, stop: threading.Event, post: Post) -> None:
    """Collect every batch in a work folder. One that is still at work is followed to its end, unless `stop` is set."""
    for batch in runner.leftover_batches():
        with suppress(StoppedEarly):
            _relay(runner, runner.collect(batch, stop, artifacts), post)


def _relay(runner: RunnerClient, pages: Iterator[Sequence[Reply]], post: Post) -> Fault | None:
    first_outage = None
    for replies in pages:
        for reply in replies:
            if reply.fault:
                log.debug("%s: %s: %s: %s", runner.name, reply.key, reply.fault.kind, reply.fault.message)
                first_outage = first_outage or (reply.fault if is_outage(reply) else None)
        try:
            post(Replied(replies))
        except Interrupted:
            runner.stop_batches()  # Its journal stays, for the next session to collect.
            raise
        del replies  # Or they would be held while the next page is read.
    return first_outage


@contextmanager
def _timed(name: str, is_sandbox: bool, post: Post) -> Iterator[None]:
    started = time.time()
    try:
        yield
    finally:
        post(MachineUsed(name, is_sandbox, started, time.time()))
