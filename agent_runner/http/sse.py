"""Folding a server-sent stream of chat deltas into the document that an unstreamed call returns."""

from __future__ import annotations

import json
from collections import deque
from itertools import islice
from typing import Any

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")
_BLOCK_TEXTS = ("thinking", "text", "summary")
_TOP_FIELDS = ("model", "usage", "error", "timings")
_CHOICE_FIELDS = ("finish_reason", "native_finish_reason", "provider_specific_fields", "error")
_LAST_TYPED_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_OLLAMA_REPEATS = 30
_RECENT_CHUNKS = 2000


def parse_json(data: bytes) -> Any:
    """As `json.loads`, except that NaN and Infinity, which are not JSON, become null."""
    text = data.decode("utf-8", "replace").strip()
    value, end = _DECODER.raw_decode(text)  # Quicker than `decode`, which finds white space with patterns.
    if end < len(text):
        raise ValueError("more follows the JSON value")
    return value


_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Stream:
    """Feed it what arrives, with the time of arrival. Raises `ValueError` on an event that makes no sense."""

    def __init__(self) -> None:
        self.first_token: float | None = None
        self.last_token: float | None = None
        self.chunks = 0
        """How many events held a part of the answer or the reasoning."""
        self.done = False
        self._size = 0
        self._unfinished = bytearray()
        self._data: list[bytes] = []
        self._data_size = 0
        self._top: dict[str, Any] = {}
        self._choice: dict[str, Any] = {"finish_reason": None}
        self._texts: dict[str, list[str]] = {}
        self._others: dict[str, Any] = {}
        self._calls: list[dict[str, Any]] = []
        self._open_calls: dict[Any, dict[str, Any]] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT_CHUNKS)

    @property
    def size(self) -> int:
        """About how much memory it holds."""
        return self._size + len(self._unfinished) + self._data_size

    @property
    def failed(self) -> bool:
        return "error" in self._top or "error" in self._choice

    @property
    def complete(self) -> bool:
        """Whether the server said how the answer ended. `[DONE]` says so only after some answer."""
        return self.failed or self._choice["finish_reason"] is not None or (self.done and self.chunks > 0)

    @property
    def ended_in_loop(self) -> bool:
        """Ollama ends a stream, without giving a reason, once the model has repeated one token 30 times."""
        if self.failed or self._choice["finish_reason"] is not None or len(self._recent) < _OLLAMA_REPEATS:
            return False
        return len({text.strip() for text in islice(reversed(self._recent), _OLLAMA_REPEATS)}) == 1

    def tail(self) -> str:
        return "".join(self._recent)

    def feed(self, piece: bytes, now: float) -> None:
        *lines, rest = piece.split(b"\n")
        if lines and self._unfinished:
            lines[0], self._unfinished = bytes(self._unfinished) + lines[0], bytearray()
        self._unfinished += rest
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
                self._data_size += len(line)
            elif line.startswith(b"error:"):
                self._top["error"] = line[6:].decode("utf-8", "replace").strip() or "an empty error event"
            elif self._data and not line.strip():
                data, self._data, self._data_size = b"\n".join(self._data), [], 0
                self._event(data, now)

    def _event(self, data: bytes, now: float) -> None:
        if data == b"[DONE]":
            self.done = True
        elif data:
            try:
                before = self._size
                self._fold(parse_json(data))
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                raise ValueError(f"an unreadable event: {data[:2000].decode('utf-8', 'replace')}") from None
            if self._size > before:
                self.chunks += 1
                self.last_token = now
                if self.first_token is None:
                    self.first_token = now

    def _fold(self, event: dict[str, Any]) -> None:
        if "type" in event and "choices" not in event:
            return self._fold_typed(event)
        for name in _TOP_FIELDS:
            if event.get(name):
                self._top[name] = event[name]
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            for name, value in choice.items():
                if value and name == "delta":
                    self._fold_delta(value)
                elif value and name in _CHOICE_FIELDS:
                    self._choice[name] = value
                elif value and name == "text":  # The older `completions` route.
                    self._add(self._texts.setdefault("content", []), value)
        return None

    def _fold_typed(self, event: dict[str, Any]) -> None:
        """An event of the Messages or Responses route. Only the model, the counts and the progress are read."""
        whole = event["message"] if isinstance(event.get("message"), dict) else event.get("response") or event
        self._top.update((name, whole[name]) for name in ("model", "error") if whole.get(name))
        if whole.get("usage"):
            self._top["usage"] = {**self._top.get("usage", {}), **whole["usage"]}
        if event["type"] == "error":
            self._top.setdefault("error", event)
        elif event["type"] in _LAST_TYPED_EVENTS:
            self._choice["finish_reason"] = "stop"
        elif event["type"] == "content_block_delta" or event["type"].endswith(".delta"):
            self._add([], json.dumps(event.get("delta")))

    def _fold_delta(self, delta: dict[str, Any]) -> None:
        for name, value in delta.items():
            if not value or name == "role":
                continue
            if name == "content" and isinstance(value, list):
                from agent_runner.http.message import split_parts

                self._fold_delta(dict(zip(("content", "reasoning_content"), split_parts(value))))
            elif name in _TEXTS:
                self._add(self._texts.setdefault(name, []), value)
            elif name == "tool_calls":
                for fragment in value:
                    self._fold_call(fragment)
            else:
                # Such as `thinking_blocks`, which a server wants back with the next request.
                self._others[name] = _merge(self._others.get(name), value)
                self._size += len(json.dumps(value)) if isinstance(value, list) else 0

    def _fold_call(self, fragment: dict[str, Any]) -> None:
        index, identifier, function = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
        call = self._open_calls.get(index)
        if index is None and identifier:
            call = next((known for known in self._calls if known["id"] == identifier), call)
        if call is None or _begins_another_call(call, identifier, function):
            call = {"id": None, "type": "function", "function": {"name": "", "arguments": []}}
            self._calls.append(call)
        self._open_calls[index] = self._open_calls[None] = call
        call["id"] = call["id"] or identifier
        call["function"]["name"] = call["function"]["name"] or function.get("name") or ""
        for name, value in fragment.items():
            if value and name not in ("index", "id", "type", "function"):
                call[name] = _merge(call.get(name), value)
        arguments = function.get("arguments")
        self._add(
            call["function"]["arguments"], json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        )

    def _add(self, pieces: list[str], text: str) -> None:
        pieces.append("" + text)  # Raises `TypeError` unless it is text.
        self._recent.append(text)
        self._size += len(text) + 1
        if len(pieces) > 4096:
            pieces[:] = ["".join(pieces)]

    def document(self) -> dict[str, Any]:
        message: dict[str, Any] = {**self._others, "role": "assistant", "content": None}
        for name, pieces in self._texts.items():
            message[name] = "".join(pieces)
        if self._calls:
            message["tool_calls"] = [
                {**call, "function": {**call["function"], "arguments": "".join(call["function"]["arguments"])}}
                for call in self._calls
            ]
        return {**self._top, "choices": [{"message": message, **self._choice}]}


def _begins_another_call(call: dict[str, Any], identifier: Any, function: dict[str, Any]) -> bool:
    """Gemini gives parallel calls the same index, and sometimes no id. Other servers repeat the name in each chunk."""
    if not function.get("name"):
        return False
    if identifier and call["id"]:
        return bool(identifier != call["id"])
    if not str(function.get("arguments")).startswith("{"):
        return False
    try:
        return isinstance(json.loads("".join(call["function"]["arguments"])), dict)
    except ValueError:
        return False


def _merge(old: Any, new: Any) -> Any:
    """Join two deltas of a field. A list holds blocks, and a block goes on until its signature has come."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in new.items():
            if value:
                old[name] = _merge(old.get(name), value)
        return old
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    for block in new:
        last = old[-1] if old else None
        if isinstance(last, dict) and isinstance(block, dict) and _continues(last, block):
            texts = {name: (last.get(name) or "") + (block[name] or "") for name in _BLOCK_TEXTS if name in block}
            last.update({name: value for name, value in block.items() if value}, **texts)
        else:
            old.append(block)
    return old


def _continues(last: dict[str, Any], block: dict[str, Any]) -> bool:
    is_open = not last.get("signature") and any(name in last for name in _BLOCK_TEXTS)
    return is_open and all(last.get(name) == block.get(name) for name in ("type", "index"))
