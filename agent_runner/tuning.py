"""Lowering the runner's own cost when replies come by the thousand. `benchmarks/runner.py` measures it."""

from __future__ import annotations

import contextlib
import http.client
import os
import sys
import threading
import time
from typing import Any, Sequence

_MAX_HEADERS = 200
_LONGEST_HEADER = 65536


def read_headers_directly() -> None:
    """`http.client` reads headers with the e-mail parser, which makes a request cost up to a third more."""

    def parse_headers(fp: Any, _class: Any = http.client.HTTPMessage) -> Any:
        headers = _class()
        for _ in range(_MAX_HEADERS):
            line = fp.readline(_LONGEST_HEADER)
            if not line.strip():
                return headers
            name, _, value = line.decode("latin-1").partition(":")
            headers.set_raw(name, value.strip())
        raise http.client.HTTPException(f"more than {_MAX_HEADERS} headers")

    http.client.parse_headers = parse_headers


class OneCore:
    """Busy Python threads run one at a time anyway, and handing over between cores doubles their cost.

    So while the runner itself is the bottleneck they share one core. Otherwise they go wherever a core is free.
    """

    def __init__(self, threads: Sequence[threading.Thread]) -> None:
        self._threads = threads
        self._then = (time.monotonic(), time.process_time())
        self._together = False

    def review(self) -> None:
        now = (time.monotonic(), time.process_time())
        busy = now[1] - self._then[1] > 0.5 * (now[0] - self._then[0])
        self._then = now
        # A command that the runner starts would be held to that core too.
        wanted = busy and len(self._threads) > 1 and "agent_runner.process" not in sys.modules
        if wanted != self._together and sys.platform == "linux":
            self._together = wanted
            with contextlib.suppress(OSError), open("/proc/self/stat") as stat:
                cores = {int(stat.read().rpartition(")")[2].split()[36])} if wanted else os.sched_getaffinity(0)
                for thread in self._threads:
                    if thread.is_alive() and thread.native_id:
                        os.sched_setaffinity(thread.native_id, cores)
