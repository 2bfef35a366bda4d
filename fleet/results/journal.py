"""A host's journal on the controller: replies, and the controller's own notes, in the order of arrival."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from agent_runner.http.outcome import LIMITS
from fleet.errors import InputError, Interrupted
from fleet.wire.reply import Reply

NOTE = "note|"
_VOID = NOTE + "void"


def host_folder(run: Path, host: str) -> Path:
    name = quote(host, safe="@+=,")
    return run / "hosts" / (name.replace(".", "%2E") if name.startswith(".") else name)


def is_outage(reply: Reply) -> bool:
    if reply.fault is None or reply.fault.kind in LIMITS:
        return False
    # Code that floods its output has failed. An endpoint that does is broken.
    return not (reply.fault.kind == "too_large" and reply.status is None)


class Journal:
    """Holds only each reply's place in the file. A reply that is not an outage is final, unless it is voided."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.artifacts = folder / "artifacts"
        self._path = folder / "journal.jsonl"
        self._file = self._path.open("a+b", buffering=0)
        self._lock = threading.Lock()
        self._size = 0
        self._sealed = False
        self._places: dict[str, tuple[int, int, bool]] = {}
        self._notes: dict[str, list[Any]] = {}
        self._known_ids: set[str] = set()
        self._load()

    def append(self, *replies: Reply) -> None:
        new = [reply for reply in replies if reply.id not in self._known_ids]
        lines = [reply.__pydantic_serializer__.to_json(reply, exclude_defaults=True) + b"\n" for reply in new]
        unwritten = memoryview(b"".join(lines))
        with self._lock:
            if self._sealed:
                raise Interrupted("The run has ended.")
            try:
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
            except OSError as error:
                self._file.truncate(self._size)
                raise OSError(error.errno, error.strerror, str(self._path)) from None
            for reply, line in zip(new, lines, strict=True):
                self._index(reply, len(line))

    def note(self, subject: str, body: Any) -> None:
        self.append(Reply(key=NOTE + subject, body=body))

    def notes(self, subject: str) -> list[Any]:
        return self._notes.get(NOTE + subject, [])

    def void(self, keys: Iterable[str]) -> None:
        """Have these asked again, though their replies looked sound."""
        self.append(Reply(key=_VOID, body=list(keys)))

    def get(self, key: str) -> Reply | None:
        place = self._places.get(key)
        return Reply.model_validate_json(os.pread(self._file.fileno(), place[1], place[0])) if place else None

    def is_settled(self, key: str) -> bool:
        place = self._places.get(key)
        return place is not None and place[2]

    def seal(self) -> None:
        """Take nothing more: results and hashes are about to be made from it."""
        with self._lock:
            self._sealed = True

    def close(self) -> None:
        self.seal()
        self._file.close()

    def _load(self) -> None:
        with self._path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    self._file.truncate(self._size)  # Torn by a crash; the host still has the whole line.
                    break
                try:
                    reply = Reply.model_validate_json(line)
                except ValidationError:
                    raise InputError(f"{self._path}, line {number}, is damaged. Restore it from a copy.") from None
                self._index(reply, len(line))
                if reply.id:
                    self._known_ids.add(reply.id)

    def _index(self, reply: Reply, size: int) -> None:
        if reply.key == _VOID:
            for key in reply.body:
                self._places.pop(key, None)
        elif reply.key.startswith(NOTE):
            self._notes.setdefault(reply.key, []).append(reply.body)
        elif not self.is_settled(reply.key):
            self._places[reply.key] = (self._size, size, not is_outage(reply))
        self._size += size
