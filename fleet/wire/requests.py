"""What fleet asks of an endpoint or a sandbox. A request never holds an agent's expected answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

CHAT = "chat/completions"

Language = Literal["python", "bash", "powershell"]


@dataclass(frozen=True, slots=True)
class Media:
    """A file inside a request: a `data:` URL in JSON, a file part in a form. It goes to a host once."""

    path: Path
    mime: str
    nonce: bool = False
    """A WAV upload that must differ on every send, since LiteLLM's transcription cache cannot be switched off."""


@dataclass(frozen=True, slots=True)
class HttpRequest:
    """A call to the agent's endpoint. The model's name, streaming and the endpoint's dialect are added later."""

    route: str
    """Such as `chat/completions`. With neither `json` nor `form`: a whole URL, fetched without the key."""
    json: Mapping[str, Any] | None = None
    form: Mapping[str, str | Media] | None = None
    model: str | None = None
    """A judge or transcriber to ask in place of the agent's own model."""
    save: bool = False
    """Keep a successful reply's body as an artifact, out of the journal and of memory."""


@dataclass(frozen=True, slots=True)
class CodeRequest:
    """Model-written code to run in a sandbox, followed by the case's test code if there is any."""

    language: Language
    code: str
    test: str | None
    timeout_s: float
