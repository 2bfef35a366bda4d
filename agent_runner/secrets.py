"""Keeping keys out of everything that is written down, without changing an answer that is graded.

A model never sees the key. So a key that it could write by chance, such as a plain word or something that the suite
spells out, is left in answers, and is masked in error messages only. Any other key is masked everywhere.
"""

from __future__ import annotations

import json
import re
from typing import Any, Iterable, Mapping, Sequence
from urllib.parse import quote

MASK = "[redacted]"

# What people set for servers that check no key. Masking these would hide nothing.
_PLACEHOLDERS = frozenset(
    ("anything", "lemonade", "lm-studio", "no-key", "not-needed", "ollama", "placeholder", "unused", "whatever")
)
_PLAIN = r"[A-Za-z][a-z]{,14}|[A-Z]{,15}|[a-z]{1,12}[ _][a-z]{1,12}|\d{,11}"
_ISSUED = r"^sk-|[A-Za-z0-9]{16}"
_ECHOES = ("Bearer ", "_API_KEY=")
_MESSAGES = ("fault", "ending", "error", "problem", "stderr")
_NAMES = ("model", "id", "aliases", "root", "x-litellm-model-group", "x-litellm-model-name", "kind", "sha256")


def forms(secrets: Iterable[str]) -> list[str]:
    """The ways in which these secrets may be echoed, longest first."""
    real = [secret for secret in secrets if len(secret) >= 6 and secret.lower() not in _PLACEHOLDERS]
    spelled = {form for s in real for form in (s, quote(s, safe=""), json.dumps(s)[1:-1], s.replace("/", "\\/"))}
    return sorted(spelled, key=len, reverse=True)


def redact(text: str, secrets: Iterable[str]) -> str:
    """A message or a log with every secret masked. For text that is graded, see `Secrets.in_answer`."""
    return _replace(text, forms(secrets))


class Secrets:
    """Masks `secrets`, of which the suite spells out those in `public`. `models` are the names of the model."""

    def __init__(self, secrets: Sequence[str], public: Sequence[str] = (), models: Sequence[str] = ()) -> None:
        issued = [secret for secret in secrets if re.search(_ISSUED, secret)]
        secrets = [s for s in secrets if s in issued or not any(s in model for model in models)]
        self._all = forms(secrets)
        self._has_escapes = any("\\" in form for form in self._all)  # These look different inside a line of JSON.
        self._issued = forms(issued)
        self._private = forms(s for s in secrets if s not in public and not re.fullmatch(_PLAIN, s))
        self._plain = forms(s for s in secrets if s not in public and re.fullmatch(_PLAIN, s))

    def in_message(self, text: str) -> str:
        return _replace(text, self._all)

    def in_answer(self, text: str) -> str:
        for form in self._plain:
            for before in _ECHOES:
                text = text.replace(before + form, before + MASK)
        return _replace(text, self._private)

    def in_record(self, value: Any, is_message: bool = False) -> Any:
        """A copy of a record, or of a part of one. Nothing is graded in a record that has a fault."""
        if isinstance(value, str):
            return self.in_message(value) if is_message else self.in_answer(value)
        if isinstance(value, (list, tuple)):
            return [self.in_record(item, is_message) for item in value]
        if not isinstance(value, dict):
            return value
        is_message = is_message or bool(value.get("fault"))
        return {
            self._in_name(name): self._in_name(item)
            if name in _NAMES
            else self.in_record(item, is_message or name in _MESSAGES)
            for name, item in value.items()
        }

    def to_line(self, record: Mapping[str, Any]) -> bytes:
        """A record as one line of valid UTF-8 JSON, masked. Its `key` is the controller's own, and stays."""
        line = _ENCODER.encode(record)
        if self._has_escapes or any(map(line.__contains__, self._all)):
            line = _ENCODER.encode({**self.in_record(record), "key": record["key"]})
        return line.encode("utf-8", "replace") + b"\n"

    def for_bytes(self) -> StreamMask:
        return StreamMask(self._private)

    def _in_name(self, value: Any) -> Any:
        """A field or a model may be named like a key that someone chose, but not like one that a service issued."""
        if isinstance(value, list):
            return [self._in_name(item) for item in value]
        return _replace(value, self._issued) if isinstance(value, str) else self.in_record(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def _replace(text: str, spellings: Sequence[str]) -> str:
    for form in spellings:
        text = text.replace(form, MASK)
    return text


class StreamMask:
    """Masks `forms` in bytes that come in pieces. Lengths are kept, so that binary formats stay readable."""

    def __init__(self, forms: Sequence[str]) -> None:
        self._forms = [form.encode() for form in forms]
        self._held = b""

    def feed(self, piece: bytes) -> bytes:
        """What is safe to write by now. An empty piece ends the stream."""
        data = self._held + piece
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        cut = max(len(data) - len(self._forms[0]), 0) if piece and self._forms else len(data)
        self._held = data[cut:]
        return data[:cut]
