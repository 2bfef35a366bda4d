"""A host's journal on the controller: replies, and the controller's own notes, in the order of arrival."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError

from agent_runner import protocol
from fleet.errors import InputError
from fleet.files import sync_to_disk
from fleet.wire.reply import Reply

_JOURNAL = "journal.jsonl"
_ARTIFACTS = "artifacts"
_NOTE = "note|"
_VOID = "void"


def host_folder(run: Path, host: str) -> Path:
    name = quote(host, safe="@+=,")
    return run / "hosts" / (name.replace(".", "%2E") if name.startswith(".") else name)


def is_outage(reply: Reply) -> bool:
    return reply.fault is not None and protocol.is_outage(reply.fault.kind, reply.status)


def sync_journal(folder: Path) -> None:
    """Make a host's journal and saved replies survive a power cut. Do this before its own copies are removed."""
    artifacts = folder / _ARTIFACTS
    sync_to_disk(folder / _JOURNAL, *artifacts.glob("[0-9a-f]" * 64), artifacts, folder)


def _note_subject(reply: Reply) -> str | None:
    """None for a reply. The keys of an agent that is named `note` begin as notes' do, but go on with an attempt."""
    subject = reply.key.removeprefix(_NOTE)
    if subject == reply.key:
        return None
    first = subject.partition("|")[0]
    return None if first.isdigit() or first == "setup" else subject


class Journal:
    """Keeps only each reply's offset in memory, and keeps no file open, since a run may have hundreds of journals.

    A reply that is not an outage is final, unless it is voided. Only one thread may use a journal.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.artifacts = folder / _ARTIFACTS
        self._path = str(folder / _JOURNAL)
        self._size = 0
        self._replies: dict[str, tuple[int, int, bool]] = {}
        """By key: the line's offset and size, and whether the reply is final."""
        self._notes: dict[str, list[Any]] = {}
        self._stored_ids: set[str] = set()
        self._load()

    def append(self, *replies: Reply) -> None:
        """Add what a host sent. A line that is here already is passed over, and so is one that poses as a note."""
        self._write([one for one in replies if one.id not in self._stored_ids and _note_subject(one) is None])

    def note(self, subject: str, body: Any) -> None:
        self._write([Reply(key=_NOTE + subject, body=body)])

    def notes(self, subject: str) -> list[Any]:
        return self._notes.get(subject, [])

    def void(self, keys: Iterable[str]) -> None:
        """Have these asked again, although their replies look valid."""
        self.note(_VOID, list(keys))

    def get(self, key: str) -> Reply | None:
        if key not in self._replies:
            return None
        offset, size, _ = self._replies[key]
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            return Reply.model_validate_json(os.pread(descriptor, size, offset))
        finally:
            os.close(descriptor)

    def is_final(self, key: str) -> bool:
        return key in self._replies and self._replies[key][2]

    def _write(self, replies: list[Reply]) -> None:
        lines = [reply.__pydantic_serializer__.to_json(reply, exclude_defaults=True) + b"\n" for reply in replies]
        try:
            with open(self._path, "ab") as file:
                file.write(b"".join(lines))
        except OSError as error:
            os.truncate(self._path, self._size)
            raise OSError(error.errno, error.strerror, self._path) from None
        for reply, line in zip(replies, lines, strict=True):
            self._index(reply, len(line))

    def _load(self) -> None:
        with open(self._path, "a+b") as file:
            file.seek(0)
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(self._size)  # Torn by a crash. The host still has the whole line.
                    break
                try:
                    reply = Reply.model_validate_json(line)
                except ValidationError:
                    raise InputError(f"{self._path}, line {number}, is damaged. Restore it from a copy.") from None
                self._index(reply, len(line))
                if reply.id:
                    self._stored_ids.add(reply.id)

    def _index(self, reply: Reply, size: int) -> None:
        subject = _note_subject(reply)
        if subject == _VOID:
            for key in reply.body:
                self._replies.pop(key, None)
        elif subject is not None:
            self._notes.setdefault(subject, []).append(reply.body)
        elif not self.is_final(reply.key):
            self._replies[reply.key] = (self._size, size, not is_outage(reply))
        self._size += size
