"""Finding the fault in an HTTP exchange, if there is one. `agent_runner.protocol` lists the kinds."""

from __future__ import annotations

import json
import re
from typing import Any, Literal, NamedTuple

from agent_runner.protocol import EndpointSettings, Job, JobRecord

# Servers give the same cause different statuses, so the error's text comes first. The first match counts.
_BY_MESSAGE = (
    (
        "bad_tool_call",
        r"error parsing tool call|tool_use_failed|failed to parse tool call|malformed_function_call",
    ),
    (
        "context_overflow",
        r"ContextWindowExceeded|exceed_context_size|context_length_exceeded|maximum context length"
        r"|(exceeds?|(longer|greater|larger) than) the (available |max |maximum |model's )?(context|model length)"
        r"|context size has been exceeded|(prompt|input) is too long|exceeds the maximum number of tokens"
        r"|too large to process|must have less than \d+ tokens|max \d+ tokens per request|string.too.long"
        r"|at most \d+ characters|audio duration .{1,30} is longer than|maximum (file|content) size"
        r"|exceeds the maximum.{1,40}duration",
    ),
    (
        "content_filter",
        r'"content_filter"|content.?policy.?violation|ResponsibleAIPolicyViolation|moderation_blocked|safety system'
        r"|(input|prompt) was flagged",
    ),
    ("truncated", r"max_tokens or model output limit was reached"),
    ("loop", r"repeating the same chunk|token repeat limit"),
    ("unsupported", r"image input is not supported|not a multimodal model"),
    ("auth", r"no_db_connection|API key not valid"),
    ("quota", r"budget.?exceeded|ExceededBudget|budget has been exceeded|credit balance is too low"),
)
_BY_STATUS = {401: "auth", 402: "quota", 403: "auth", 408: "server_error", 413: "context_overflow", 429: "rate_limit"}
# The request is at fault in these, though llama-server, vLLM and Ollama report them as errors of their own.
_BAD_INPUT = (
    r"(?i)jinja exception|TemplateError|raise_exception\(|roles must alternate"
    r"|image: unknown format|failed to load image"
)
_FINISH_REASONS = {
    "length": "max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filtered guardrail_intervened refusal sensitive error_toxic"
    " safety recitation blocklist prohibited_content spii image_safety",
    "error": "abort aborted cancelled canceled network_error insufficient_system_resource",
    "malformed_function_call": "unexpected_tool_call",
}
"""Each standard reason, and other servers' words for it."""
_STANDARD_REASON = {word: reason for reason, words in _FINISH_REASONS.items() for word in (reason, *words.split())}
_BY_FINISH_REASON = {"error": "stream_error", "malformed_function_call": "bad_tool_call"}


class HttpFault(NamedTuple):
    kind: str
    message: str


def classify(record: JobRecord, job: Job, endpoint: EndpointSettings | None = None) -> HttpFault | None:
    """What is wrong with an HTTP exchange, or None if its reply is valid."""
    if "fault" in record:
        return HttpFault(record["fault"]["kind"], record["fault"]["message"])
    status, body, headers, route = record["status"], record.get("body"), record["headers"], job.get("route")
    if 300 <= status < 400:
        return HttpFault("redirect", f"HTTP {status} to {headers.get('location')}; redirects are not followed")
    if status >= 400 or (isinstance(body, dict) and body.get("error")):
        return _error(status, body)
    if headers.get("x-litellm-attempted-fallbacks", "0") != "0":
        served = headers.get("x-litellm-model-name", "another model")
        return HttpFault("other_model", f"LiteLLM fell back, and {served} answered")
    if "x-litellm-cache-key" in headers:
        return HttpFault("cached", "LiteLLM replayed the answer from its cache")
    if route == "chat/completions" and (fault := _chat_fault(body)):
        return fault
    # For the list of models, a page more likely means that the URL is wrong.
    if route != "models" and isinstance(body, str) and "text/html" in headers.get("content-type", ""):
        return HttpFault("garbage", f"the reply is a web page: {_excerpt(body)}")
    if "artifact" in record and (not record["artifact"]["bytes"] or _holds_no_image(route, body)):
        return HttpFault("garbage", "the reply is empty")
    return _other_model(record, job, endpoint or {})


def finish_reason(choice: dict[str, Any]) -> str | None:
    """Why a chat answer ended. However the server says `length` or `content_filter`, it is given in that word."""
    for reason in _given_reasons(choice):
        if standard := _STANDARD_REASON.get(reason.lower()):
            return standard
    given = choice.get("finish_reason")
    return given if isinstance(given, str) else None


def _given_reasons(choice: dict[str, Any]) -> list[str]:
    """LiteLLM rewrites a reason that it does not know to `stop`, and keeps the server's own aside."""
    aside = choice.get("provider_specific_fields")
    native = aside.get("native_finish_reason") if isinstance(aside, dict) else None
    reasons = (native, choice.get("native_finish_reason"), choice.get("finish_reason"))
    return [reason for reason in reasons if isinstance(reason, str)]


def limit_complaint(message: str) -> Literal["too small", "too large"] | None:
    """What an error's message finds wrong with the size of the request's token limit."""
    if re.search(r"(?i)budget_tokens|thinking.{0,12}budget|max_\w{0,12}tokens.{0,80}(below minimum|at least)", message):
        return "too small"
    too_large = r"(?i)max_?\w{0,12}tokens.{0,120}(too large|at most|less than|exceed|maximum|range|<=)|fewer max_tokens"
    return "too large" if re.search(too_large, message) else None


def _other_model(record: JobRecord, job: Job, endpoint: EndpointSettings) -> HttpFault | None:
    models, body, headers = job.get("models", endpoint.get("models")), record.get("body"), record["headers"]
    if not models:
        return None
    group, deployment = headers.get("x-litellm-model-group"), endpoint.get("deployment")
    # Up to 1.81, LiteLLM passes on a deployment's own name, which need not be that of the one that was warmed up.
    is_sibling = deployment and headers.get("x-litellm-model-id") not in (None, deployment)
    trusts_group = group and (is_sibling or job.get("route") in ("messages", "responses"))
    # Of a saved body only a short one is read, so its name would be checked now and then.
    has_name = isinstance(body, dict) and not trusts_group and "artifact" not in record
    for name in (group, record["body"].get("model") if has_name else None):
        if name and name not in models:
            return HttpFault("other_model", f"{name} answered in place of {models[0]}")
    return None


def _error(status: int, body: Any) -> HttpFault:
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
    message = error.get("message") or error if isinstance(error, dict) else error
    # LiteLLM appends advice about fallbacks after an empty line.
    text = _excerpt(message).split("\n\n")[0]
    text = f"HTTP {status}: {text}" if status >= 400 else f"an error inside the reply: {text}"
    whole = json.dumps(error)
    if status == 503 and re.search(r"(?i)\bloading|being loaded", whole):
        return HttpFault("loading", text)
    for kind, pattern in _BY_MESSAGE:
        if (status != 429 or kind == "quota") and re.search(pattern, whole, re.IGNORECASE):
            return HttpFault(kind, text)
    if status == 429 and _exceeds_whole_rate_limit(whole):
        return HttpFault("context_overflow", text)
    if status in (200, 500) and re.search(_BAD_INPUT, whole):
        return HttpFault("rejected", text)
    if status < 400:
        return HttpFault("stream_error", text)
    return HttpFault(_BY_STATUS.get(status, "server_error" if status >= 500 else "rejected"), text)


def _exceeds_whole_rate_limit(message: str) -> bool:
    """No wait helps a request that is larger than a whole minute's tokens. A limit of 0 says nothing of the request."""
    found = re.search(r"(?i)request too large.{0,300}?limit:? (\d{1,12}), requested:? (\d{1,12})", message)
    return found is not None and 0 < int(found[1]) < int(found[2])


def _chat_fault(body: Any) -> HttpFault | None:
    try:
        choice = body["choices"][0]
        if choice.get("error"):
            return _error(200, choice)
        for reason in _given_reasons(choice):
            if kind := _BY_FINISH_REASON.get(_STANDARD_REASON.get(reason.lower(), "")):
                return HttpFault(kind, f"the server ended the answer with the reason {reason!r}")
        if all(isinstance(call["function"], dict) for call in choice["message"].get("tool_calls") or ()):
            return None
    except (AttributeError, LookupError, TypeError):
        pass
    return HttpFault("garbage", f"the reply is not a chat completion: {_excerpt(body)}")


def _holds_no_image(route: str | None, body: Any) -> bool:
    if route != "images/generations" or not isinstance(body, dict):
        return False
    images = body["data"] if isinstance(body.get("data"), list) else ()
    return not any(isinstance(image, dict) and (image.get("b64_json") or image.get("url")) for image in images)


def _excerpt(value: Any) -> str:
    """Longer than a message may be, so that the caller can mask a key before it cuts the text."""
    return (value if isinstance(value, str) else json.dumps(value))[:4000]
