"""What the jobs of one batch share: their limits, the endpoint and its back-off."""

from __future__ import annotations

import threading
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from agent_runner.http.client import Client
from agent_runner.http.outcome import RETRIED, classify

MOST_PAUSE_S = 300.0


class Context:
    def __init__(self, folder: str, batch: dict[str, Any]) -> None:
        self.folder = folder
        self.timeout: float = batch["timeout"] or 120
        self.secrets: list[str] = batch["secrets"]
        self.endpoint: dict[str, Any] | None = batch["endpoint"]
        self.stop = threading.Event()
        self._max_retries: int = batch["max_retries"]
        self._client = Client(self.endpoint, folder, self.secrets)
        self._quiet_until = 0.0

    def request(self, job: dict[str, Any]) -> dict[str, Any]:
        """Do one HTTP job, with retries. The record is the last try's; unless that was sound it has a `fault`."""
        retries = 0
        while True:
            pause = self._quiet_until - time.monotonic()
            if pause > 0:
                self.stop.wait(pause)
            record = self._client.exchange(job, job.get("timeout", self.timeout))
            record["retries"] = retries
            outcome = classify(record, {**(self.endpoint or {}), **job})
            if outcome is None:
                return record
            record["fault"] = outcome._asdict()
            asked = retry_after(record.get("headers", {}))
            if asked > MOST_PAUSE_S:
                record["fault"]["message"] += f" (the server asks for a pause of {asked:.0f} s)"
                return record
            # A server that asks for a pause asks it of every worker.
            self._quiet_until = max(self._quiet_until, time.monotonic() + asked)
            if outcome.kind not in RETRIED or retries >= job.get("max_retries", self._max_retries):
                return record
            if self.stop.wait(0 if asked else min(0.25 * 2**retries, 30)):
                return record
            retries += 1


def retry_after(headers: dict[str, str]) -> float:
    """The pause that a server asks for, in seconds or as a date (RFC 9110, 10.2.3). LiteLLM renames the header."""
    value = headers.get("retry-after") or headers.get("llm_provider-retry-after") or "0"
    try:
        return max(0.0, float(value))
    except ValueError:
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - time.time()) if date else 0.0
