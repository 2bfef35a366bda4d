"""Asking again in another way: with room for reasoning, or without a parameter that the server refuses."""

from __future__ import annotations

import re
from typing import Any, Protocol

from agent_runner.http.body import limit_field
from agent_runner.http.client import StreamListener
from agent_runner.http.message import answer_text, has_reasoned
from agent_runner.http.outcome import limit_complaint
from agent_runner.protocol import RETRIED, EndpointSettings, Job, JobRecord

_SMALLEST_ALLOWANCE = 64
_REPEATS_OF_A_REFUSAL = 3
_WORD = re.compile(r"\w+(?:['’]\w+)*")


class Sender(Protocol):
    """What this needs of `agent_runner.context.Context`."""

    endpoint: EndpointSettings
    probe: Job | None

    def request(self, job: Job) -> JobRecord: ...

    def send(self, job: Job, listener: StreamListener | None) -> JobRecord: ...


class Adjuster:
    """Makes the further requests that one call needs. They do not count as retries, and only one is recorded."""

    def __init__(self, context: Sender, listener: StreamListener | None) -> None:
        self._context, self._listener = context, listener
        self._dropped: list[str] = []

    def finish(self, job: Job, first: JobRecord | None) -> JobRecord:
        """`first` is the reply to the request as it stands, if that has been sent."""
        record = self._ask(job, first)
        if _kind(record) in ("rejected", "unsupported", "auth"):
            record = self._confirm_refusal(job, record)
        if self._dropped:
            record["dropped"] = self._dropped
        return record

    def _ask(self, job: Job, first: JobRecord | None = None) -> JobRecord:
        endpoint, name = self._context.endpoint, limit_field(job.get("json", {}))
        allowance = endpoint.get("reasoning_tokens", 0)
        # A command's own requests keep the limits that it chose.
        if not name or not allowance or self._listener:
            return self._send(job, first)
        if endpoint.get("reasons"):
            return self._with_allowance(job, name, allowance) or self._send(job)
        record = self._send(job, first)
        return _better_of(record, self._with_allowance(job, name, allowance)) if _needs_room(record) else record

    def _send(self, job: Job, record: JobRecord | None = None) -> JobRecord:
        while True:
            fields = {name: value for name, value in job.get("json", {}).items() if name not in self._dropped}
            record = record or self._context.send({**job, "json": fields} if self._dropped else job, self._listener)
            refused = self._refused_parameter(job, fields, record)
            if refused is None:
                return record
            self._dropped.append(refused)
            record = None

    def _refused_parameter(self, job: Job, fields: dict[str, Any], record: JobRecord) -> str | None:
        if _kind(record) != "rejected" or record["status"] not in (400, 422):
            return None
        message = record["fault"]["message"]
        if job.get("route") == "images/generations" and "seed" in fields and re.search(r"\bseed\b", message):
            return "seed"
        # One deployment of a group may refuse what another took in the warm-up, and not every server says what.
        if "cache_prompt" in fields and self._context.endpoint.get("models") and not limit_complaint(message):
            return "cache_prompt"
        return None

    def _with_allowance(self, job: Job, name: str, allowance: int) -> JobRecord | None:
        """Halves the allowance while the server refuses the request. None if it takes no allowance at all."""
        fields, granted = job["json"], allowance
        while _may_be_too_large(record := self._send({**job, "json": {**fields, name: fields[name] + granted}})):
            granted //= 2
            if granted < _SMALLEST_ALLOWANCE:
                return None
        if granted < allowance and _finish_reason(record) == "length":
            # The server's own limit lies between this one and the one that it refused.
            unlimited = self._send(_without(job, name))
            record = record if _kind(unlimited) == "rejected" else unlimited
        # No tokenizer is at hand, but a word takes at least one token.
        if "fault" not in record and len(_WORD.findall(answer_text(record["body"]))) > fields[name]:
            record["body"]["choices"][0]["finish_reason"] = "length"
        record["reasoning_allowance"] = allowance
        return record

    def _confirm_refusal(self, job: Job, record: JobRecord) -> JobRecord:
        """A request that is refused again and again, by a server that answers the probe, will always be refused."""
        probe = self._context.probe
        if not probe or job is probe or "url" in job or not _may_be_about_the_input(record, job, probe):
            return record
        control = self._context.request(probe)
        if control.get("status") != 200 or _kind(control) in RETRIED:
            return record
        for _ in range(_REPEATS_OF_A_REFUSAL):
            again = self._ask(job)
            if (_kind(again), again.get("status")) != (_kind(record), record["status"]):
                return again
        record["fault"]["kind"] = "refused"
        return record


def _may_be_about_the_input(record: JobRecord, job: Job, probe: Job) -> bool:
    if _kind(record) == "auth":
        # A key may be barred from one model or route, so the probe speaks only for its own.
        asked, probed = ((one.get("route"), one.get("json", {}).get("model")) for one in (job, probe))
        return record["status"] == 403 and asked == probed
    # An error is `rejected` at 200 or 500 only if its text blames the input.
    return _kind(record) == "unsupported" or record["status"] in (200, 400, 415, 422, 500)


def _needs_room(record: JobRecord) -> bool:
    """Whether the limit was too low for a model that reasons."""
    if "fault" in record:
        return _kind(record) == "truncated" or _complaint(record) == "too small"
    body = record["body"]
    return _finish_reason(record) == "length" and (has_reasoned(body) or not answer_text(body))


def _better_of(first: JobRecord, second: JobRecord | None) -> JobRecord:
    if second is None:
        return first
    # The first reply was empty because the server held back half a tool call, and not because the model reasoned.
    is_plain_call = "fault" not in second and second["body"]["choices"][0]["message"].get("tool_calls")
    if is_plain_call and "fault" not in first and not (has_reasoned(first["body"]) or has_reasoned(second["body"])):
        return first
    return second


def _may_be_too_large(record: JobRecord) -> bool:
    if _kind(record) == "rejected":  # Servers have many words for it.
        return _complaint(record) != "too small"
    # A context that fills up in the middle of an answer has nothing to do with the limit that was asked for.
    return _complaint(record) == "too large" or (_kind(record) == "context_overflow" and "ttft_s" not in record)


def _complaint(record: JobRecord) -> str | None:
    return limit_complaint(record["fault"]["message"]) if _kind(record) in ("rejected", "quota") else None


def _without(job: Job, name: str) -> Job:
    return {**job, "json": {field: value for field, value in job["json"].items() if field != name}}


def _kind(record: JobRecord) -> str | None:
    return record["fault"]["kind"] if "fault" in record else None


def _finish_reason(record: JobRecord) -> Any:
    return None if "fault" in record else record["body"]["choices"][0].get("finish_reason")
