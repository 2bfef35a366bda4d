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
    """Model-written code to run in a sandbox, followed by the case's test code if there is any.

    A stored reply is found by a hash of its request, in which the fields after `timeout_s` count only when they differ
    from their defaults. They all concern Python tests.
    """

    language: Language
    code: str
    test: str | None
    timeout_s: float
    tests: tuple[str, ...] = ()
    """The test's functions and classes to run once it has reached its end."""
    builtins: tuple[str, ...] = ()
    """Built-in names that the code redefines, and that must keep their usual meaning in the test."""
    aliases: tuple[str, ...] = ()
    """Module names, besides `solution`, under which the test can import the code."""
    guards: bool = True
    """Fail code that looks for the test, or that returns an object which equals anything."""
    revision: int = 1
    """Only changes the hash. It is 2 where a reply that format 1 stored for the same code may be wrong."""
