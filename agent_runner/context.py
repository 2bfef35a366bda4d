"""What the jobs of one batch share: its settings, and the one path that every call to a model takes."""

from __future__ import annotations

import threading
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from agent_runner.deadline import SECONDS_PER_UNSEEN_TOKEN, WAIT_S, Deadline, waited_in_full
from agent_runner.http.body import limit_field
from agent_runner.http.client import Client, StreamListener
from agent_runner.http.outcome import classify, finish_reason
from agent_runner.protocol import RETRIED, BatchSettings, EndpointSettings, Job, JobRecord
from agent_runner.secrets import Secrets

MAX_PAUSE_S = 300.0
_MAX_MESSAGE_CHARS = 640


class Context:
    def __init__(self, folder: str, batch: BatchSettings) -> None:
        self.folder = folder
        self.timeout = batch["timeout"]
        self.endpoint: EndpointSettings = batch["endpoint"] or {}
        self.probe = batch.get("probe")
        self.secrets = batch["secrets"]
        self.mask = Secrets(
            self.secrets,
            self.endpoint.get("public", ()),
            self.endpoint.get("models", ()),
            self.endpoint.get("partly_public", ()),
        )
        self.stop = threading.Event()
        self._max_retries = batch["max_retries"]
        self._client = Client(self.endpoint, folder, self.mask)
        self._paused_until = 0.0

    def request(self, job: Job, listener: StreamListener | None = None) -> JobRecord:
        """Make one call, changing the request where the model or the server needs that. `listener` hears a stream."""
        record = None if self.endpoint.get("reasons") else self.send(job, listener)
        if record is not None and "fault" not in record and not _was_cut_off(record.get("body")):
            return record
        # Most batches never get here, and a host compiles each module that it imports.
        from agent_runner.http.adjust import Adjuster

        return Adjuster(self, listener).finish(job, record)

    def send(self, job: Job, listener: StreamListener | None = None) -> JobRecord:
        """Send a request as it is, with retries. The record is the last try's."""
        retries, began = 0, time.monotonic()
        while True:
            self._sleep_until(self._paused_until)
            record = self._client.exchange(job, self.deadline(job), listener)
            record["retries"] = retries
            fault = classify(record, job, self.endpoint)
            if fault is None:
                if "artifact" in record:
                    record.pop("body", None)  # It was read only to look for an error.
                elif job.get("route") == "chat/completions":
                    _standardise_finish_reason(record["body"]["choices"][0])
                return record
            record["fault"] = {"kind": fault.kind, "message": self.mask.in_message(fault.message)[:_MAX_MESSAGE_CHARS]}
            pause = retry_after(record.get("headers", {}))
            if pause > MAX_PAUSE_S:
                record["fault"]["message"] += f" (the server asks for a pause of {pause:.0f} s)"
                return record
            now = time.monotonic()
            # A server that asks for a pause asks it of every worker.
            self._paused_until = max(self._paused_until, now + pause)
            if fault.kind == "loading":
                if now - began >= (self.timeout or WAIT_S):
                    return record
                self._sleep_until(now + min(0.1 + (now - began) / 4, 5))
            elif retries < self._max_retries and self._may_retry(fault.kind, listener):
                self._sleep_until(now if pause else now + min(0.25 * 2**retries, 30))
                retries += 1
            else:
                return record
            if self.stop.is_set():
                return record

    def deadline(self, job: Job) -> Deadline:
        """A new clock for one try of an `http` or `command` job."""
        timeout, fields = job.get("timeout", self.timeout), job.get("json", {})
        name = limit_field(fields)
        limit = fields[name] if name else None
        unseen = limit if limit and not fields.get("stream") else 0
        return Deadline(timeout or WAIT_S + unseen * SECONDS_PER_UNSEEN_TOKEN, job.get("answer_s", timeout), limit)

    def _may_retry(self, kind: str, listener: StreamListener | None) -> bool:
        return kind in RETRIED and not waited_in_full(kind, self.timeout) and not (listener and listener.has_heard)

    def _sleep_until(self, moment: float) -> None:
        # Before Python 3.11, `Event.wait` follows the wall clock, which may be set back.
        while (left := moment - time.monotonic()) > 0 and not self.stop.is_set():
            time.sleep(min(left, 0.1))


def retry_after(headers: dict[str, str]) -> float:
    """The pause that a server asks for, in seconds or as a date (RFC 9110, 10.2.3). LiteLLM renames the header."""
    value = headers.get("retry-after") or headers.get("llm_provider-retry-after") or "0"
    try:
        return max(0.0, float(value))
    except ValueError:
        date, sent = parsedate_tz(value), parsedate_tz(headers.get("date", ""))
        return max(0.0, mktime_tz(date) - (mktime_tz(sent) if sent else time.time())) if date else 0.0


def _standardise_finish_reason(choice: dict[str, Any]) -> None:
    given, standard = choice.get("finish_reason"), finish_reason(choice)
    if standard != given:
        choice.setdefault("native_finish_reason", given)
        choice["finish_reason"] = standard


def _was_cut_off(body: Any) -> bool:
    try:
        return bool(body["choices"][0]["finish_reason"] == "length")
    except (LookupError, TypeError):
        return False
