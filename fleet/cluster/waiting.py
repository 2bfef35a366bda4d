"""Bounded waiting, and doing one thing for several guests at once."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def polls(seconds: float, shortest: float = 0.03) -> Iterator[None]:
    """Yield at once, then until `seconds` are over. Pauses grow with the wait, so noticing adds a tenth at most."""
    started = time.monotonic()
    yield
    while (waited := time.monotonic() - started) < seconds:
        time.sleep(min(max(shortest, waited / 10), 2))
        yield


def for_each(work: Callable[[T], R], items: Iterable[T], workers: int = 8) -> list[R]:
    """Results in order. An error, or Ctrl-C, drops the work that has not begun and does not wait for the rest."""
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
