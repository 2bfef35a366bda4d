"""Keeping keys out of everything that is written down, without changing an answer that is graded.

A model never sees the key. So a key that it could write by chance, because someone made it up from words or the suite
spells it out, is left in its answers. A command is given the key, so less is left in what it prints. Error messages
keep no key, and a random key is masked everywhere.
"""

from __future__ import annotations

import json
import re
from typing import Any, Iterable, Literal, Mapping, Sequence
from urllib.parse import quote

MASK = "[redacted]"

# What people set for servers that check no key. Masking these would hide nothing.
_PLACEHOLDERS = frozenset(
    ("anything", "lemonade", "lm-studio", "no-key", "not-needed", "ollama", "placeholder", "unused", "whatever")
)
_PLAIN = r"[A-Za-z][a-z]{,14}|[A-Z]{,15}|[a-z]{1,12}[ _][a-z]{1,12}|\d{,11}"
_ISSUED = r"^sk-|[A-Za-z0-9]{16}"
_STOCK_WORDS = r"(?i)(?:my|your|super|very|top|secret|secure|strong|pass|word|admin|master|api|key|token|test)+\d{,6}"
_ECHOES = ("Bearer ", "_API_KEY=")
_Source = Literal["message", "model", "command", "endpoint"]
_SOURCES: dict[str, _Source] = {
    **dict.fromkeys(("fault", "ending", "error", "problem", "stderr"), "message"),
    "choices": "model",
    "stdout": "command",
}
_NAMES = ("model", "id", "aliases", "root", "x-litellm-model-group", "x-litellm-model-name", "kind", "sha256")


def forms(secrets: Iterable[str]) -> list[str]:
    """The ways in which these secrets may be echoed, longest first."""
    real = [secret for secret in secrets if len(secret) >= 6 and secret.lower() not in _PLACEHOLDERS]
    spelled = {form for s in real for form in (s, quote(s, safe=""), json.dumps(s)[1:-1], s.replace("/", "\\/"))}
    return sorted(spelled, key=len, reverse=True)


def redact(text: str, secrets: Iterable[str]) -> str:
    """A message or a log with every secret masked. For text that is graded, see `Secrets.in_answer`."""
    return _replace(text, forms(secrets))


def is_guessable(secret: str) -> bool:
    """Whether it looks made up from words and a few digits, as `admin123`, `my-secret-key` and `P@ssw0rd` do."""
    if re.fullmatch(r"\d{,11}", secret) or re.fullmatch(_STOCK_WORDS, secret):
        return True
    if len(secret) > (10 if secret.startswith("sk-") else 32) or re.search(r"[A-Za-z0-9]{16}", secret):
        return False
    spelled = re.sub(r"(?<=[A-Za-z])[013@](?=[a-z])", "o", secret, count=2)  # These often stand for vowels.
    numbers = re.findall(r"\d+", spelled)
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", spelled)
    if len(numbers) > 1 or any(len(number) > 4 and number not in "1234567890" for number in numbers):
        return False
    if len(words) > 5 or re.search(r"[^\w .!@#$-]", spelled):
        return False
    # Random letters change case often, have few vowels, and are as often j, q, x or z as any other.
    if re.search(r"[a-z][A-Z]|[A-Z]{2}[a-z]", spelled) and not all(
        re.search(r"(?i).[aeiouy]|^[aeiou].", w) for w in words
    ):
        return False
    letters = " ".join(words).lower()
    count = len(letters.replace(" ", ""))
    return count <= 8 or (
        4 * len(re.findall("[aeiouy]", letters)) >= count - 4
        and len(re.findall("[jqxz]", letters)) <= 1
        and not re.search("[^aeiouy ]{5}", letters)
    )


class Secrets:
    """Masks `secrets`. The suite spells out those in `public`, and a word of those in `partly_public`.

    `models` are the names of the model.
    """

    def __init__(
        self,
        secrets: Sequence[str],
        public: Sequence[str] = (),
        models: Sequence[str] = (),
        partly_public: Sequence[str] = (),
    ) -> None:
        issued = [secret for secret in secrets if re.search(_ISSUED, secret)]
        secrets = [s for s in secrets if s in issued or not any(s in model for model in models)]
        self._all = forms(secrets)
        self._has_escapes = any("\\" in form for form in self._all)  # These look different inside a line of JSON.
        self._issued = forms(issued)
        private = [secret for secret in secrets if secret not in public]
        guessable = [secret for secret in private if is_guessable(secret)]
        left_in_output = [s for s in guessable if s in partly_public or re.fullmatch(_PLAIN, s)]
        self._guessable = forms(guessable)
        self._random = forms(secret for secret in private if secret not in guessable)
        self._masked_in_output = forms(secret for secret in private if secret not in left_in_output)

    def in_message(self, text: str) -> str:
        return _replace(text, self._all)

    def in_answer(self, text: str) -> str:
        """Text from the endpoint. A guessable key is masked only where a header or the environment is echoed."""
        for form in self._guessable:
            for before in _ECHOES:
                text = text.replace(before + form, before + MASK)
        return _replace(text, self._random)

    def in_record(self, value: Any, source: _Source = "endpoint") -> Any:
        """A copy of a record, or of a part of one. Nothing is graded in a record that has a fault."""
        if isinstance(value, str):
            return self._in_text(value, source)
        if isinstance(value, (list, tuple)):
            return [self.in_record(item, source) for item in value]
        if not isinstance(value, dict):
            return value
        is_message = source == "message" or value.get("fault")
        return {
            self._in_name(name): self._in_name(item)
            if name in _NAMES
            else self.in_record(item, "message" if is_message else _SOURCES.get(name, source))
            for name, item in value.items()
        }

    def to_line(self, record: Mapping[str, Any]) -> bytes:
        """A record as one line of valid UTF-8 JSON, masked. Its `key` is the controller's own, and stays."""
        line = _ENCODER.encode(record)
        if self._has_escapes or any(map(line.__contains__, self._all)):
            line = _ENCODER.encode({**self.in_record(record), "key": record["key"]})
        return line.encode("utf-8", "replace") + b"\n"

    def for_bytes(self, source: Literal["model", "command"]) -> StreamMask:
        """For a file that a model sent or a command wrote."""
        return StreamMask(self._masked_in_output if source == "command" else self._random)

    def _in_text(self, text: str, source: _Source) -> str:
        if source == "message":
            return self.in_message(text)
        if source == "model":
            return _replace(text, self._random)
        return self.in_answer(_replace(text, self._masked_in_output) if source == "command" else text)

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
