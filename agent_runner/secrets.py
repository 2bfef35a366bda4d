"""Keeping keys out of everything that is written down."""

from __future__ import annotations

import json
from typing import Any, Iterable, Sequence
from urllib.parse import quote

MASK = "[redacted]"

# What people set for servers that check no key. Masking these words would change answers, and hide nothing.
_PLACEHOLDERS = frozenset(
    ("anything", "lemonade", "lm-studio", "no-key", "not-needed", "ollama", "placeholder", "unused", "whatever")
)


def forms(secrets: Iterable[str]) -> list[str]:
    """The ways in which these secrets may be echoed, longest first."""
    real = [secret for secret in secrets if len(secret) >= 6 and secret.lower() not in _PLACEHOLDERS]
    spelled = {form for s in real for form in (s, quote(s, safe=""), json.dumps(s)[1:-1], s.replace("/", "\\/"))}
    return sorted(spelled, key=len, reverse=True)


def redact(text: str, secrets: Iterable[str]) -> str:
    return str(_mask(text, forms(secrets)))


def to_line(record: dict[str, Any], spelled: Sequence[str]) -> bytes:
    """A record as one line of valid UTF-8 JSON, without any of the `forms` of the secrets."""
    line = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    if any(form in line or "\\" in form for form in spelled):
        line = json.dumps(_mask(record, spelled), ensure_ascii=False, separators=(",", ":"))
    return line.encode("utf-8", "replace") + b"\n"


def _mask(value: Any, spelled: Sequence[str]) -> Any:
    if isinstance(value, str):
        for form in spelled:
            value = value.replace(form, MASK)
    elif isinstance(value, dict):
        return {_mask(key, spelled): _mask(item, spelled) for key, item in value.items()}
    elif isinstance(value, (list, tuple)):
        return [_mask(item, spelled) for item in value]
    return value


class StreamMask:
    """Masks secrets in bytes that come in pieces. Lengths are kept, so that binary formats stay readable."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._forms = [form.encode() for form in forms(secrets)]
        self._held = b""

    def feed(self, piece: bytes) -> bytes:
        """What is safe to write by now. An empty piece ends the stream."""
        data = self._held + piece
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        cut = max(len(data) - len(self._forms[0]), 0) if piece and self._forms else len(data)
        self._held = data[cut:]
        return data[:cut]
