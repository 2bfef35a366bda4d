"""Telling a sound reply from a limit that the model ran into, and both from an outage."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from agent_runner.protocol import LIMITS as LIMITS
from agent_runner.protocol import RETRIED as RETRIED

_BY_MESSAGE = (
    (
        "context_overflow",
        r"ContextWindowExceeded|exceed_context_size|context_length_exceeded|maximum context length"
        r"|exceeds? the (available )?context|context size has been exceeded|prompt is too long",
    ),
    ("loop", r"repeating the same chunk"),
    ("unsupported", r"image input is not supported|not a multimodal model|too large to process"),
    ("auth", r"no_db_connection"),
)


class Outcome(NamedTuple):
    kind: str
    message: str


def classify(record: dict[str, Any], job: dict[str, Any] | None = None) -> Outcome | None:
    """What is wrong with an HTTP exchange, or None if its reply is sound."""
    if record.get("fault"):
        return Outcome(record["fault"]["kind"], record["fault"]["message"])
    status, body, headers = record["status"], record.get("body"), record["headers"]
    if 300 <= status < 400:
        return Outcome("redirect", f"HTTP {status} to {headers.get('location')}; redirects are not followed")
    if status >= 400 or (isinstance(body, dict) and body.get("error")):
        return _error(status, body)
    if headers.get("x-litellm-attempted-fallbacks", "0") != "0":
        served = headers.get("x-litellm-model-name", "another model")
        return Outcome("other_model", f"LiteLLM fell back, and {served} answered")
    if "x-litellm-cache-key" in headers:
        return Outcome("cached", "LiteLLM replayed the answer from its cache")
    job = job or {}
    if job.get("route") == "chat/completions" and not _is_chat(body):
        return Outcome("garbage", f"the reply is not a chat completion: {_excerpt(body)}")
    # For the list of models, a page more likely means that the URL is wrong.
    if job.get("route") != "models" and isinstance(body, str) and "text/html" in headers.get("content-type", ""):
        return Outcome("garbage", f"the reply is a web page: {_excerpt(body)}")
    group = headers.get("x-litellm-model-group")
    # Up to 1.81, LiteLLM passes on a deployment's own name, which need not be that of its warmed-up sibling.
    sibling = group and job.get("deployment") and headers.get("x-litellm-model-id") not in (None, job["deployment"])
    for name in (group, body.get("model") if isinstance(body, dict) and not sibling else None):
        if name and job.get("models") and name not in job["models"]:
            return Outcome("other_model", f"{name} answered in place of {job['models'][0]}")
    return None


def _error(status: int, body: Any) -> Outcome:
    error = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
    message = error.get("message") or error if isinstance(error, dict) else error
    # LiteLLM appends advice about fallbacks after an empty line.
    text = _excerpt(message).split("\n\n")[0]
    text = f"HTTP {status}: {text}" if status >= 400 else f"an error inside the reply: {text}"
    whole = json.dumps(error)
    for kind, pattern in _BY_MESSAGE:
        if status != 429 and re.search(pattern, whole, re.IGNORECASE):
            return Outcome(kind, text)
    if status < 400:
        return Outcome("stream_error", text)
    named = {401: "auth", 403: "auth", 408: "server_error", 429: "rate_limit"}
    return Outcome(named.get(status, "server_error" if status >= 500 else "rejected"), text)


def _is_chat(body: Any) -> bool:
    try:
        calls = body["choices"][0]["message"].get("tool_calls") or []
        return all(isinstance(call["function"], dict) for call in calls)
    except (AttributeError, LookupError, TypeError):
        return False


def _excerpt(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:600]
