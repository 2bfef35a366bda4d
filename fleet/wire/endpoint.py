"""An OpenAI-compatible endpoint: its address, its credentials and what it has been found to accept."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from agent_runner.secrets import forms, is_guessable
from fleet.errors import InputError
from fleet.wire.requests import CHAT

_ROUTES = ("/chat/completions", "/completions", "/embeddings", "/models")
_KEY_PREFIX = re.compile(r"[A-Za-z]{2,6}[-_](?:[a-z]{2,7}-)?(?=.{12})")


@dataclass(frozen=True)
class Dialect:
    """Found out before the run, by `fleet.engine.probe`."""

    litellm: bool = False
    llama_cpp: bool = False
    refused: frozenset[str] = frozenset()
    """Chat parameters that the model answered with 400."""
    model_names: tuple[str, ...] = ()
    """What replies may call the model that was probed. Any other name is another model's answer."""
    deployment: str | None = None
    """The LiteLLM deployment that answered the probe."""
    reasoning_tokens: int = 0
    """What the runner adds to a token limit when the model reasons."""
    reasons: bool | None = None
    """Whether the model reasoned in the warm-up, and so gets that from the start. None until it is known."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    """The base URL, free of credentials."""
    authorization: str | None = field(default=None, repr=False)
    query: str = field(default="", repr=False)
    key: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    dialect: Dialect = Dialect()
    public: tuple[str, ...] = field(default=(), repr=False)
    """The secrets that a suite spells out."""
    partly_public: tuple[str, ...] = field(default=(), repr=False)
    """The guessable secrets that hold a word of a suite, as `admin123` holds `admin`."""

    def for_other_model(self) -> "Endpoint":
        """This endpoint with only what is true of the server, whichever model is asked."""
        return replace(self, dialect=Dialect(litellm=self.dialect.litellm, llama_cpp=self.dialect.llama_cpp))

    def with_public_text(self, texts: Iterable[str]) -> "Endpoint":
        """This endpoint, masking in answers nothing that the suites' `texts` spell out, since a check may look for it.

        That is a whole secret, a word of a guessable one, or a key's prefix such as `sk-`.
        """
        if not self.secrets:
            return self
        text = "\n".join(texts).lower()
        public = [secret for secret in self.secrets if any(form.lower() in text for form in forms([secret]))]
        secrets = [secret if secret in public else _without_public_prefix(secret, text) for secret in self.secrets]
        partly = [secret for secret in secrets if is_guessable(secret) and _holds_a_word_of(secret, text)]
        return replace(
            self, secrets=tuple(secrets), public=(*self.public, *public), partly_public=(*self.partly_public, *partly)
        )

    def body(self, route: str, fields: Mapping[str, Any], model: str | None, stream: bool) -> dict[str, Any]:
        """A JSON request as this endpoint must get it for the reply to be the named model's own, fresh work."""
        body = {**fields, "model": model, **self._proxy_fields()}
        if route != CHAT:
            return body
        body["stream"] = stream
        if stream:
            body["stream_options"] = {"include_usage": True}
        for name, value in self._chat_fields().items():
            body.setdefault(name, value)
        for name in self.dialect.refused & body.keys():
            value = body.pop(name)
            if name == "max_tokens":
                body["max_completion_tokens"] = value
        return body

    def for_runner(self) -> dict[str, Any]:
        """What the runner needs in order to call it. This holds secrets: it travels on standard input only."""
        dialect = self.dialect
        return {
            "url": self.url,
            "authorization": self.authorization,
            "query": self.query,
            "key": self.key,
            "public": self.public,
            "partly_public": self.partly_public,
            "models": dialect.model_names,
            "deployment": dialect.deployment,
            "fields": self._proxy_fields(),
            "chat_fields": self._chat_fields(),
            "counts_streams": "stream_options" not in dialect.refused,
            "reasoning_tokens": dialect.reasoning_tokens,
            "reasons": bool(dialect.reasons),
        }

    def _proxy_fields(self) -> dict[str, Any]:
        return (
            {"cache": {"no-cache": True}, "disable_fallbacks": True, "num_retries": 0} if self.dialect.litellm else {}
        )

    def _chat_fields(self) -> dict[str, Any]:
        has_prompt_cache = self.dialect.litellm or self.dialect.llama_cpp
        return {"cache_prompt": False} if has_prompt_cache and "cache_prompt" not in self.dialect.refused else {}


def _holds_a_word_of(secret: str, text: str) -> bool:
    return any(word in secret.lower() for word in set(re.findall("[a-z]{4,}", text)))


def _without_public_prefix(secret: str, text: str) -> str:
    found = _KEY_PREFIX.match(secret)
    for length in range(found.end() if found else 0, 2, -1):
        prefix = secret[:length].lower()
        if prefix[-1] in "-_" and re.search(re.escape(prefix) + "(?![a-z0-9])", text):
            return secret[length:]
    return secret


def parse_endpoint(text: str, key: str | None = None) -> Endpoint:
    """Split what the user typed into a public base URL and its secrets. Messages never repeat the text."""
    example = "Write it as the agents reach it, such as http://litellm.example:4000."
    try:
        parts = urlsplit(text.strip())
        port = parts.port
    except ValueError:
        raise InputError(f"The endpoint's host or port cannot be read. {example}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise InputError(f"The endpoint needs http:// or https:// and a host. {example}")
    if not (parts.geturl().isascii() and parts.geturl().isprintable()) or " " in parts.geturl():
        raise InputError(f"The endpoint holds a space or another character that no URL can. {example}")
    path = parts.path.rstrip("/")
    path = next((path.removesuffix(route) for route in _ROUTES if path.endswith(route)), path) or "/v1"
    url = urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, "", ""))

    key = (key or "").strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds a line break or another character that no header can. Copy it again.")
    secrets = [key, *(value for name, value in parse_qsl(parts.query) if "version" not in name)]
    authorization = f"Bearer {key}" if key else None
    if parts.username:
        if key:
            raise InputError("The endpoint's URL holds a login and an API key is set too. Give only one of them.")
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        token = base64.b64encode(login.encode()).decode()
        authorization = f"Basic {token}"
        hidden = parts.password or parts.username
        secrets += [token, hidden, unquote(hidden)]
    return Endpoint(url, authorization, parts.query, key, tuple(dict.fromkeys(filter(None, secrets))))
