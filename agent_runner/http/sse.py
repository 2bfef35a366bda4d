"""Folding a server-sent stream of chat deltas into the document that an unstreamed call returns."""

from __future__ import annotations

import json
from typing import Any

_TEXTS = ("content", "reasoning_content", "reasoning")


def parse_json(data: bytes) -> Any:
    """As `json.loads`, except that NaN and Infinity, which are not JSON, become null."""
    return _DECODER.decode(data.decode("utf-8", "replace"))


_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Stream:
    """Feed it what arrives, with the time of arrival. Raises `ValueError` on an event that makes no sense."""

    def __init__(self) -> None:
        self.first_token: float | None = None
        self.last_token: float | None = None
        self.done = False
        self._size = 0
        self._unfinished = b""
        self._data: list[bytes] = []
        self._top: dict[str, Any] = {}
        self._texts: dict[str, list[str]] = {}
        self._calls: dict[Any, dict[str, Any]] = {}
        self._finish_reason: Any = None

    @property
    def size(self) -> int:
        """About how much memory it holds."""
        return self._size + len(self._unfinished) + sum(map(len, self._data))

    @property
    def failed(self) -> bool:
        return "error" in self._top

    @property
    def complete(self) -> bool:
        return self.done or self.failed or self._finish_reason is not None

    def feed(self, piece: bytes, now: float) -> None:
        *lines, self._unfinished = (self._unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif line.startswith(b"error:"):
                self._top["error"] = line[6:].decode("utf-8", "replace").strip() or "an empty error event"
            elif self._data and not line.strip():
                data, self._data = b"\n".join(self._data), []
                self._event(data, now)

    def _event(self, data: bytes, now: float) -> None:
        if data == b"[DONE]":
            self.done = True
        elif data:
            try:
                before = self._size
                self._fold(parse_json(data))
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                raise ValueError(f"an unreadable event: {data[:200].decode('utf-8', 'replace')}") from None
            if self._size > before:
                self.last_token = now
                if self.first_token is None:
                    self.first_token = now

    def _fold(self, event: dict[str, Any]) -> None:
        for name in ("model", "usage", "error", "timings"):
            if event.get(name):
                self._top[name] = event[name]
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            for name in _TEXTS:
                text = delta.get(name)
                if isinstance(text, list):
                    text = "".join(part["text"] for part in text if part.get("type") == "text")
                if text:
                    self._add(self._texts.setdefault(name, []), text)
            for fragment in delta.get("tool_calls") or ():
                self._fold_call(fragment)

    def _fold_call(self, fragment: dict[str, Any]) -> None:
        index = fragment.get("index")
        if index is None:
            index = fragment.get("id") or next(reversed(list(self._calls)), 0)
        call = self._calls.setdefault(index, {"id": None, "name": "", "arguments": []})
        function = fragment.get("function") or {}
        call["id"] = call["id"] or fragment.get("id")
        call["name"] = call["name"] or function.get("name") or ""
        arguments = function.get("arguments")
        self._add(call["arguments"], json.dumps(arguments) if isinstance(arguments, dict) else arguments or "")

    def _add(self, pieces: list[str], text: str) -> None:
        pieces.append("" + text)
        self._size += len(text) + 1
        if len(pieces) > 4096:
            pieces[:] = ["".join(pieces)]

    def document(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": None}
        message.update((name, "".join(pieces)) for name, pieces in self._texts.items())
        if self._calls:
            message["tool_calls"] = [
                {
                    "id": c["id"],
                    "type": "function",
                    "function": {"name": c["name"], "arguments": "".join(c["arguments"])},
                }
                for c in self._calls.values()
            ]
        return {**self._top, "choices": [{"message": message, "finish_reason": self._finish_reason}]}
