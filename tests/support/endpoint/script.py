"""What a test tells the endpoint to say, and what the endpoint logs."""

import json
import time
from dataclasses import dataclass, field
from email.parser import BytesParser
from functools import cached_property
from typing import Any

FAULTS = {
    "429": "LiteLLM's throttling error, with `retry_after` in llm_provider-retry-after (Retry-After in other flavours)",
    "500": "the upstream server is down",
    "garbage": "200 with a body that is neither JSON nor events",
    "cut": "the connection closes in the middle of the body or stream",
    "error-event": "200, some tokens, then an error event and no [DONE]; unstreamed, a 500",
    "loop": "LiteLLM's error for a model that repeats one chunk",
    "overflow": "the prompt is longer than the context",
    "silence": "nothing, until the client gives up",
    "trickle": "a token (unstreamed, a space) every 50 ms, without end",
    "reset": "the connection closes with no reply",
    "redirect": "307 to `location`",
    "echo-key": "a 500 whose message repeats the Authorization header",
    "fallback": "200 from another model, with LiteLLM's headers for it",
    "cached": "200 with LiteLLM's header for a cache hit",
    "no-images": "the 500 that a text model gives for an image",
}


@dataclass(frozen=True)
class Say:
    content: Any = None
    """The chat answer or the transcript."""
    reasoning_content: str | None = None
    tool_calls: list[dict] | None = None
    """Each with `name` and `arguments` (a string, or an object)."""
    finish_reason: str | None = None
    usage: bool = True
    fault: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    status: int = 200
    body: Any = None
    """Bytes or JSON to send as they are."""
    delay: float = 0
    token_delay: float = 0
    retry_after: str = "0"
    location: str = "/moved"

    def __post_init__(self):
        assert self.fault is None or self.fault in FAULTS, f"choose a fault from {list(FAULTS)}"


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes
    client: str
    time: float = field(default_factory=time.time)

    @cached_property
    def route(self):
        return self.path.partition("?")[0].removeprefix("/v1/").lstrip("/")

    @cached_property
    def json(self):
        """The JSON body, or a form's fields with files as bytes."""
        kind = self.headers.get("content-type", "")
        if not kind.startswith("multipart/"):
            return json.loads(self.body) if self.body else {}
        form = {}
        for part in BytesParser().parsebytes(f"content-type: {kind}\r\n\r\n".encode() + self.body).get_payload():
            content = part.get_payload(decode=True)
            form[part.get_param("name", header="content-disposition")] = (
                content if part.get_filename() else content.decode()
            )
        return form

    @property
    def model(self):
        return self.json.get("model")

    @cached_property
    def parts(self):
        asked = [message["content"] for message in self.json.get("messages", ()) if message["role"] == "user"]
        content = asked[-1] if asked else self.json.get("prompt") or self.json.get("input") or ""
        return content if asked and isinstance(content, list) else [{"type": "text", "text": str(content)}]

    @property
    def prompt(self):
        """The last user message's text, or what is to be drawn or spoken."""
        return "\n".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def images(self):
        """The last user message's image URLs."""
        return [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]


@dataclass
class Rule:
    reply: Any
    when: str | None
    model: str | None
    route: str | None
    times: int | None

    def fits(self, request):
        return (
            self.times != 0
            and (self.route == request.route if self.route else request.method != "GET")
            and self.model in (None, request.model)
            and (self.when is None or self.when in request.prompt or self.when.encode() in request.body)
        )
