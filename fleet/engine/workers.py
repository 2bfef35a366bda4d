"""The engine's one rule for threads: workers only do I/O, and tell the engine's thread what happened.

A worker never touches a run's state. It posts immutable events, which the engine's thread handles one at a time.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fleet.errors import HostLost, Interrupted
from fleet.threads import GRACE_S, POLL_S
from fleet.wire.reply import Reply

_STOP_S = 0.5


@dataclass(frozen=True, slots=True)
class Replied:
    replies: Sequence[Reply]


@dataclass(frozen=True, slots=True)
class AgentPrepared:
    version: str | None


@dataclass(frozen=True, slots=True)
class SandboxLent:
    sandbox: str
    at: float


@dataclass(frozen=True, slots=True)
class MachineUsed:
    """A host or a sandbox has finished its part of the work, well or badly. Times are seconds since the epoch."""

    name: str
    is_sandbox: bool
    started: float
    ended: float


@dataclass(frozen=True, slots=True)
class WorkEnded:
    """A worker's last event."""

    lost: HostLost | None


WorkerEvent = Replied | AgentPrepared | SandboxLent | MachineUsed | WorkEnded
Post = Callable[[WorkerEvent], None]
"""Returns once the event has been recorded. Raises `Interrupted` if it never will be."""


@dataclass(frozen=True, eq=False)
class Work:
    perform: Callable[[Post], None]
    """Runs on a worker's thread."""
    record: Callable[[WorkerEvent], None]
    """Runs on the engine's thread while the worker waits, so the worker can rely on what it stores."""
    follow_up: Callable[[WorkerEvent], None] | None = None
    """Runs on the engine's thread next, while the worker goes on. Slow things such as grading belong here.

    It is left out once the work is cancelled, so that workers are not kept from stopping their runners.
    """


def run_workers(work: Iterable[Work], cancel: threading.Event, at_once: int | None = None) -> None:
    """Do all of `work`, which is drawn on this thread as workers become free.

    Once `cancel` is set no more is begun, and workers get `GRACE_S` to hand in what they have. An error other than
    `HostLost`, on either side, sets `cancel` and is raised.
    """
    _Workers(cancel).run(iter(work), at_once)


class _Workers:
    def __init__(self, cancel: threading.Event) -> None:
        self._cancel = cancel
        # Each worker waits for its event to be recorded, so this holds at most one event for each.
        self._events: queue.SimpleQueue[tuple[Work, WorkerEvent, threading.Event]] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._threads: dict[Work, threading.Thread] = {}
        self._errors: list[BaseException] = []

    def run(self, waiting: Iterator[Work], at_once: int | None) -> None:
        try:
            while not self._cancel.is_set():
                while len(self._threads) != at_once and (work := next(waiting, None)):
                    self._threads[work] = threading.Thread(target=self._serve, args=(work,), daemon=True)
                    self._threads[work].start()
                if not self._threads:
                    break
                self._handle_next(POLL_S)
            deadline = time.monotonic() + GRACE_S
            while self._threads and (left := deadline - time.monotonic()) > 0:
                self._handle_next(left)
        except BaseException:
            self._cancel.set()
            self._close(GRACE_S)
            raise
        self._close(_STOP_S)
        if self._errors:
            raise self._errors[0]

    def _close(self, seconds: float) -> None:
        """Record nothing more, and give the workers that are left time to stop their runners."""
        self._closed.set()
        deadline = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _handle_next(self, timeout: float) -> None:
        try:
            work, event, recorded = self._events.get(timeout=timeout)
        except queue.Empty:
            return
        if isinstance(event, WorkEnded):
            del self._threads[work]
        work.record(event)
        recorded.set()
        if work.follow_up and not self._cancel.is_set():
            work.follow_up(event)

    def _serve(self, work: Work) -> None:
        def post(event: WorkerEvent) -> None:
            recorded = threading.Event()
            self._events.put((work, event, recorded))
            while not recorded.wait(POLL_S):
                if self._closed.is_set() and not recorded.is_set():
                    raise Interrupted("The run has ended.")

        lost = None
        try:
            with suppress(Interrupted):
                work.perform(post)
        except HostLost as error:
            lost = error
        except BaseException as error:
            self._errors.append(error)
            self._cancel.set()
        self._events.put((work, WorkEnded(lost), threading.Event()))
