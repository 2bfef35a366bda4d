"""How long a model or a command may take. Waiting is timed apart from answering, since a wait may be a queue."""

from __future__ import annotations

import time
from typing import Callable

WAIT_S = 600.0
"""Without `--timeout`: how long nothing may come."""
SECONDS_PER_UNSEEN_TOKEN = 0.25
"""Added to that for each token that an unstreamed reply may hold, because its progress cannot be seen."""
UNLIMITED_ANSWER_S = 3600.0
"""Without `--timeout`: how long an answer that has no token limit may go on."""
REPEATING_S = 120.0
"""After this long, such an answer is also stopped if its last `TAIL` characters only repeat themselves."""
TAIL = 2000


class Deadline:
    """The clock of one reply. Silence for `wait_s` is an outage. Answering for longer than `answer_s` is a failure.

    Answering starts with the first output. A pause after that counts as a second at most: a command may print a
    banner, or the result of one call, and then join the server's queue.
    """

    def __init__(self, wait_s: float, answer_s: float | None = None, token_limit: int | None = None) -> None:
        self.wait_s, self.answer_s, self.token_limit = wait_s, answer_s, token_limit
        self.fault: tuple[str, str] | None = None
        self.alive_at = 0.0
        """When the other side last showed that it was working on this reply."""
        self._silent_since = time.perf_counter()
        self._first: float | None = None
        self._answering_s = 0.0
        self._most_pause_s = min(1.0, wait_s / 4)

    def heard(self, now: float, tail: Callable[[], str]) -> None:
        """Output has come. `tail` gives the last of it. Sets `fault` if the answer must stop here."""
        if self._first is None:
            self._first = now
        else:
            self._answering_s += min(now - self.alive_at, self._most_pause_s)
        self.alive_at = self._silent_since = now
        if self.answer_s is not None and self._answering_s > self.answer_s:
            self.fault = "deadline", f"still answering after {self.answer_s:g} s"
        elif self.token_limit is None and now - self._first > REPEATING_S:
            if _only_repeats(tail()[-TAIL:]):
                self.fault = "loop", f"the answer only repeats itself after {REPEATING_S:g} s"
            elif self.answer_s is None and now - self._first > UNLIMITED_ANSWER_S:
                self.fault = (
                    "silence",
                    f"no end to the answer after {UNLIMITED_ANSWER_S:g} s; set max_tokens or --timeout",
                )

    def queue_moved(self, at: float) -> None:
        """A request that was sent earlier made progress, so one that has not begun may be waiting its turn."""
        if self._first is None:
            self._silent_since = max(self._silent_since, at)

    def is_over(self, now: float) -> bool:
        if self.fault is None and now - self._silent_since >= self.wait_s:
            what = "no answer" if self._first is None else "no more of the answer"
            self.fault = "silence", f"{what} came for {self.wait_s:g} s; raise --timeout if the endpoint is just slow"
        return self.fault is not None


def waited_in_full(kind: str, timeout: float | None) -> bool:
    """Whether a fault of this kind came after a wait that is too long to repeat."""
    return kind == "loading" or (kind == "silence" and timeout is None)


def _only_repeats(text: str) -> bool:
    period = text.find(text[: TAIL // 4], 1)
    return len(text) == TAIL and 0 < period <= TAIL // 4 and text[period:] == text[:-period]
