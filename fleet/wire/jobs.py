"""Turning requests into the runner's jobs."""

import hashlib
import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from fleet.files import sha256_of
from fleet.wire.endpoint import Endpoint
from fleet.wire.requests import CHAT, CodeRequest, HttpRequest, Media

Job = dict[str, Any]

_TOKEN = secrets.token_hex(16)  # Nothing that a user or a model writes can hold it.
_MEDIA_MARK = re.compile(_TOKEN + "([0-9a-f]{64})")
_RANDOM = {"random": 16}
_JUNK_CHUNK = ("JUNK\x10\0\0\0", _RANDOM)  # Sixteen bytes that WAV readers skip.
# What the runner may change in a request. The rest it sends as ready-made text.
_ADJUSTABLE = {CHAT: ("max_tokens", "max_completion_tokens", "cache_prompt"), "images/generations": ("seed",)}
# Stored journals are keyed by digests of these fields, in this order. A newer field counts only where it is set.
_FORMAT_1_FIELDS = {
    HttpRequest: ("route", "json", "form", "model", "save"),
    CodeRequest: ("language", "code", "test", "timeout_s"),
}


@dataclass
class JobWriter:
    """Writes jobs, and gathers the files that they need under the names that they use."""

    stream: bool
    files: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._encoder = json.JSONEncoder(default=self._data_url, check_circular=False)

    def http(self, key: str, request: HttpRequest, endpoint: Endpoint, model: str | None) -> Job:
        job: Job = {"key": key, "kind": "http"}
        if request.save:
            job["save"] = True
        if request.form is not None:
            parts = self._form({**request.form, "model": model or ""})
            if endpoint.dialect.litellm:  # It takes a form's fields as text, so `num_retries` cannot be one.
                job["headers"] = {"x-litellm-num-retries": "0"}
            return {**job, "route": request.route, "type": f"multipart/form-data; boundary={_TOKEN}", "parts": parts}
        if request.json is None:
            return {**job, "url": request.route}
        body = endpoint.body(request.route, request.json, model, self.stream)
        adjustable = {name: body.pop(name) for name in _ADJUSTABLE.get(request.route, ()) if name in body}
        if adjustable:
            job["json"] = adjustable | ({"stream": body.pop("stream")} if "stream" in body else {})
        text = self._encoder.encode(body)
        pieces: list[Any] = _MEDIA_MARK.split(text) if _TOKEN in text else [text]
        pieces[1::2] = [{"file": name, "base64": True} for name in pieces[1::2]]
        return {**job, "route": request.route, "type": "application/json", "parts": pieces}

    def _name(self, media: Media) -> str:
        name = _content_hash(media.path)
        self.files[name] = media.path
        return name

    def _data_url(self, media: Media) -> str:
        return f"data:{media.mime};base64,{_TOKEN}{self._name(media)}"

    def _form(self, form: Mapping[str, str | Media]) -> list[Any]:
        parts: list[Any] = []
        for name, value in form.items():
            head = f'--{_TOKEN}\r\nContent-Disposition: form-data; name="{name}"'
            if isinstance(value, Media):
                parts += [f'{head}; filename="', _RANDOM, f'{value.path.suffix.lower()}"\r\n']
                parts += [f"Content-Type: {value.mime}\r\n\r\n", {"file": self._name(value)}]
                parts += [*(_JUNK_CHUNK if value.nonce else ()), "\r\n"]
            else:
                parts.append(f"{head}\r\n\r\n{value}\r\n")
        return [*parts, f"--{_TOKEN}--\r\n"]


def digest(request: HttpRequest | CodeRequest) -> str:
    """Equal for requests that ask the same, wherever their media files are."""
    original = _FORMAT_1_FIELDS[type(request)]
    values = [getattr(request, name) for name in original]
    later = (part for part in fields(request) if part.name not in original)
    values += [
        [part.name, getattr(request, part.name)] for part in later if getattr(request, part.name) != part.default
    ]
    text = json.dumps(values, sort_keys=True, default=lambda media: _content_hash(media.path))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _content_hash(path: Path) -> str:
    status = path.stat()
    return _hash_of_version(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=65536)
def _hash_of_version(path: Path, modified: int, size: int) -> str:
    return sha256_of(path)
