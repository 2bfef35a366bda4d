"""Running blocking calls on threads, in ways that Ctrl-C can still end."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

from fleet.errors import Interrupted

T = TypeVar("T")
R = TypeVar("R")

GRACE_S = 2.5
"""How long cancelled work gets to wind down. A thread may be stuck on a host that does not answer."""
POLL_S = 0.2
"""How often a waiting thread looks to see whether its work has been cancelled."""


def in_background(work: Callable[[], R]) -> Future[R]:
    """Start `work` on a thread that does not keep the process alive."""
    outcome: Future[R] = Future()

    def serve() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    return outcome


def parallel_map(
    work: Callable[[T], R], items: Iterable[T], at_once: int | None = None, cancel: threading.Event | None = None
) -> list[R]:
    """`work(item)` for every item, in order. An error or Ctrl-C is raised, and work that has not begun is dropped.

    Give `cancel` if the work watches that event. Ctrl-C then sets it, and once it is set the work in hand gets
    `GRACE_S` to end, after which this raises `Interrupted`.
    """
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}
    count, cancelled = len(waiting), cancel or threading.Event()

    def serve() -> None:
        while not cancelled.is_set():
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            results[index] = work(item)

    busy = {in_background(serve) for _ in range(min(at_once or count, count))}
    try:
        while busy and not cancelled.is_set():
            ended, busy = wait(busy, POLL_S, "FIRST_EXCEPTION")
            for thread in ended:
                thread.result()
    except KeyboardInterrupt:
        cancelled.set()
        raise
    finally:
        waiting.clear()
        if cancel:
            wait(busy, GRACE_S)
    if len(results) < count:
        raise Interrupted("Interrupted.")
    return [results[index] for index in range(count)]


def run_uninterruptibly(work: Callable[[], R], on_interrupt: Callable[[], None]) -> R:
    """Run `work` on a thread of its own, where Ctrl-C cannot cut it short.

    `on_interrupt` is called for each Ctrl-C. It may ask the work to end, or raise to stop waiting for it.
    """
    outcome = in_background(work)
    while not outcome.done():
        try:
            wait([outcome], POLL_S)
        except KeyboardInterrupt:
            on_interrupt()
    return outcome.result()
