"""Working on several hosts at once, and stopping them all together."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

GRACE_S = 2.5


def each(work: Callable[[T], object], items: Iterable[T], stop: threading.Event, at_once: int | None = None) -> None:
    """Do `work` for every item. An error, or Ctrl-C, sets `stop`, and is raised once the others have wound down.

    They get `GRACE_S` for that: one may be stuck on a host that does not answer.
    """
    waiting = deque(items)
    errors: list[BaseException] = []
    gone = threading.Semaphore(0)

    def serve() -> None:
        try:
            while not stop.is_set():
                try:
                    item = waiting.popleft()
                except IndexError:
                    return
                work(item)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            gone.release()

    busy = min(at_once or len(waiting), len(waiting))
    for _ in range(busy):
        threading.Thread(target=serve, daemon=True).start()
    try:
        while busy and not stop.is_set():
            busy -= gone.acquire(timeout=0.2)
    except KeyboardInterrupt as interrupt:
        errors.insert(0, interrupt)
        stop.set()
    deadline = time.monotonic() + GRACE_S
    while busy and gone.acquire(timeout=max(deadline - time.monotonic(), 0)):
        busy -= 1
    if errors:
        raise errors[0]


def see_through(work: Callable[[], T], on_interrupt: Callable[[], None]) -> T:
    """Do `work` to its end although Ctrl-C comes. `on_interrupt` hears of each, and may raise to stop waiting."""
    outcome: Future[T] = Future()

    def serve() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    while not outcome.done():
        try:
            wait([outcome], 0.2)
        except KeyboardInterrupt:
            on_interrupt()
    return outcome.result()
