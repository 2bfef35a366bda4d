"""Request bodies, put together from text and pushed files without holding a whole file in memory."""

from __future__ import annotations

import base64
import json
import os
from typing import Any, Iterator

from agent_runner.protocol import Job

_PIECE = 3 * 64 * 1024  # A multiple of three, so that the pieces' base64 can be joined.


def limit_field(fields: dict[str, Any]) -> str | None:
    """The name under which a chat request has its token limit, if it has one."""
    for name in ("max_tokens", "max_completion_tokens"):
        if isinstance(fields.get(name), int) and fields[name] > 0:
            return name
    return None


def build_body(job: Job, folder: str) -> tuple[bytes | Iterator[bytes] | None, dict[str, str]]:
    """The body and its headers. A job has `json`, or `parts` and their `type`, or both, or neither.

    A part is text, `{"file": name, "base64": bool}`, or `{"random": n}` for n characters that differ at each send.
    With both, the parts spell a JSON object, and the members of `json` are added to it.
    """
    if "parts" not in job:
        return (json.dumps(job["json"]).encode(), {"Content-Type": "application/json"}) if "json" in job else (None, {})
    parts = job["parts"]
    if job.get("json"):
        parts = [*parts[:-1], f"{parts[-1][:-1]}, {json.dumps(job['json'])[1:]}"]
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0].encode(), {"Content-Type": job["type"]}
    length = sum(_length(part, folder) for part in parts)
    return _pieces(parts, folder), {"Content-Type": job["type"], "Content-Length": str(length)}


def _length(part: Any, folder: str) -> int:
    if isinstance(part, str):
        return len(part.encode())
    if "random" in part:
        return int(part["random"])
    size = os.path.getsize(os.path.join(folder, part["file"]))
    return (size + 2) // 3 * 4 if part.get("base64") else size


def _pieces(parts: list[Any], folder: str) -> Iterator[bytes]:
    for part in parts:
        if isinstance(part, str):
            yield part.encode()
        elif "random" in part:
            yield os.urandom(part["random"]).hex()[: part["random"]].encode()
        else:
            with open(os.path.join(folder, part["file"]), "rb") as file:
                while piece := file.read(_PIECE):
                    yield base64.b64encode(piece) if part.get("base64") else piece
