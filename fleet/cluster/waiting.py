"""Bounded waiting, and doing one thing for several guests at once."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fleet.threads import parallel_map

GUESTS_AT_ONCE = 8

T = TypeVar("T")
R = TypeVar("R")


def polls(seconds: float, shortest: float = 0.03) -> Iterator[None]:
    """Yield at once, then until `seconds` are over. Each pause is a tenth of the time waited so far, up to 2 s."""
    started = time.monotonic()
    yield
    while (waited := time.monotonic() - started) < seconds:
        time.sleep(min(max(shortest, waited / 10), 2))
        yield


def for_each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`parallel_map` for work that calls Proxmox, whose API has few workers and should not be flooded."""
    return parallel_map(work, items, GUESTS_AT_ONCE)
