"""Driving the runner on one machine: push it, start batches, collect their journals, clean up."""

import hashlib
import json
import secrets
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_runner.rpc import MARK, MOST_BYTES
from agent_runner.secrets import redact
from fleet.errors import HostLost
from fleet.files import atomic
from fleet.hosts.archive import boot_command, zipapp
from fleet.hosts.connection import Connection
from fleet.results.cleanup import HostCleanup
from fleet.wire.endpoint import Endpoint
from fleet.wire.reply import Artifact, Reply

_WAIT_S = 1.5
_RECONNECT_S = 30
_MOST_LINE_BYTES = 32 * 1024 * 1024
_MOST_ARTIFACT_BYTES = 256 * 1024 * 1024


class StoppedEarly(HostLost):
    """The host answers, but its batch ended before its plan did."""


@dataclass(frozen=True)
class Batch:
    jobs: Iterable[Mapping[str, Any]]
    concurrency: int = 1
    timeout: float | None = None
    max_retries: int = 1
    endpoint: Endpoint | None = None
    secrets: Sequence[str] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """What the jobs need in the work folder, by name. Read once `jobs` has been walked."""
    probe: Mapping[str, Any] | None = None
    """A job known to work. If it fails after a few outages in a row, the batch stops."""


class RunnerClient:
    def __init__(self, shell: Connection, run_id: str) -> None:
        self.name = shell.name
        self.folder = work_folder(run_id, shell.name)
        self.visited = False
        """Whether the work folder may exist."""
        self.uncollected: set[str] = set()
        """Batches whose journals have not been followed to their end."""
        self._shell = shell
        self._lock = threading.RLock()
        self._reached = False
        self._pushed: set[str] = set()
        self._parcels: list[tuple[str, int, bytes, bool]] = []
        self._stop = threading.Event()

    def handshake(self) -> dict[str, Any]:
        """Push the runner. The answer has the host's `python` version and the `batches` already in its folder."""
        return self._visit({})[0]

    def run(self, batch: Batch, stop: threading.Event | None = None, artifacts: Path | None = None) -> Iterator[Reply]:
        """Run the jobs detached, and yield the replies as they come. Once `stop` is set, ends after the last in hand.

        Raises `HostLost`, or `StoppedEarly` after the last reply that there is.
        """
        return chain.from_iterable(self.bursts(batch, stop, artifacts))

    def bursts(self, batch: Batch, stop: threading.Event | None, artifacts: Path | None) -> Iterator[list[Reply]]:
        """As `run`, with the replies that came in one visit together."""
        self._stop = stop or self._stop
        name = f"{time.time_ns():x}-{secrets.token_hex(2)}"
        self._push_plan(f"{name}.plan", batch.jobs)
        for file, path in batch.files.items():
            self._push_file(file, path)
        if self._stop.is_set():
            return
        hidden = [*batch.secrets, *(batch.endpoint.secrets if batch.endpoint else ())]
        start = {
            "id": name,
            "concurrency": batch.concurrency,
            "timeout": batch.timeout,
            "max_retries": batch.max_retries,
            "endpoint": batch.endpoint.for_runner() if batch.endpoint else None,
            "secrets": hidden,
            "probe": batch.probe,
        }
        try:
            yield from self.collect(name, stop, artifacts, {"start": start})
        except HostLost as error:
            raise type(error)(redact(str(error), hidden)) from None

    def collect(
        self,
        batch: str,
        stop: threading.Event | None = None,
        artifacts: Path | None = None,
        first: Mapping[str, Any] | None = None,
    ) -> Iterator[list[Reply]]:
        """Follow a batch's journal from its beginning until the batch has ended. A torn last line is dropped."""
        self._stop = stop or self._stop
        self.uncollected.add(batch)
        offset, unfinished = 0, b""
        while True:
            stopping = self._stop.is_set()
            visit = {**(first or {}), "batch": batch, "offset": offset, "wait": _WAIT_S, "stop": stopping}
            answer, packed = self._visit(visit)
            first = None
            try:
                data = zlib.decompressobj().decompress(packed, MOST_BYTES)
                offset += len(data)
                *lines, unfinished = (unfinished + data).split(b"\n")
                replies = [Reply.model_validate_json(line) for line in lines]
            except (zlib.error, ValidationError):
                raise HostLost(f"{self.name} sent a journal that cannot be read") from None
            if len(unfinished) > _MOST_LINE_BYTES:
                raise HostLost(f"{self.name} sent a journal line of more than {_MOST_LINE_BYTES >> 20} MiB")
            if artifacts:
                self._fetch([reply.artifact for reply in replies if reply.artifact], artifacts)
            yield replies
            if not answer.get("more"):
                self.uncollected.discard(batch)
                if answer.get("why") and not stopping:
                    raise StoppedEarly(f"{self.name}: {answer['why']}")
                return

    def clean(self) -> HostCleanup:
        """Remove the work folder and end what was started from it. Collect first: this destroys the journals."""
        try:
            answer, _ = self._visit({"clean": True})
            report = HostCleanup(host=self.name, clean=not answer["left"], **answer)
        except (HostLost, ValidationError, KeyError, TypeError) as error:
            return HostCleanup(host=self.name, clean=None, problem=str(error))
        self._reached = self.visited = False
        self._pushed.clear()
        return report

    def _push_plan(self, name: str, jobs: Iterable[Mapping[str, Any]]) -> None:
        offset, text = 0, bytearray()
        for job in jobs:
            text += json.dumps(job, separators=(",", ":")).encode() + b"\n"
            if len(text) >= MOST_BYTES // 2:
                self._post(name, offset, zlib.compress(text, 1), packed=True)
                offset, text = offset + len(text), bytearray()
                if self._stop.is_set():
                    return
        self._post(name, offset, zlib.compress(text, 1), packed=True)

    def _push_file(self, name: str, path: Path) -> None:
        if name in self._pushed:
            return
        with path.open("rb") as file:
            for offset in range(0, path.stat().st_size or 1, MOST_BYTES // 2):
                if self._stop.is_set():
                    return
                self._post(name, offset, file.read(MOST_BYTES // 2), packed=False)
        self._pushed.add(name)

    def _post(self, name: str, offset: int, data: bytes, packed: bool) -> None:
        """Small things travel with the next visit."""
        with self._lock:
            self._parcels.append((name, offset, data, packed))
            if sum(len(parcel[2]) for parcel in self._parcels) >= MOST_BYTES // 2:
                self._visit({})

    def _fetch(self, wanted: Sequence[Artifact], folder: Path) -> None:
        missing = {a.sha256: a.bytes for a in wanted if not (folder / a.sha256).exists()}
        if any(size > _MOST_ARTIFACT_BYTES for size in missing.values()):
            raise HostLost(f"{self.name} offered a file of more than {_MOST_ARTIFACT_BYTES >> 20} MiB")
        pieces = self._pieces(
            [(n, at, min(MOST_BYTES, size - at)) for n, size in missing.items() for at in _cuts(size)]
        )
        for name, size in missing.items():
            with atomic(folder / name) as file:
                digest = hashlib.sha256()
                for _ in _cuts(size):
                    piece = next(pieces)
                    digest.update(piece)
                    file.write(piece)
                if digest.hexdigest() != name:
                    raise HostLost(f"{self.name} sent a file that does not match its hash")

    def _pieces(self, spans: Sequence[tuple[str, int, int]]) -> Iterator[bytes]:
        """Each span's bytes, asking for as many at a time as fit in one answer."""
        start = 0
        while start < len(spans):
            end, total = start, 0
            while end < len(spans) and total + spans[end][2] <= MOST_BYTES:
                total, end = total + spans[end][2], end + 1
            _, data = self._visit({"fetch": spans[start:end]})
            at = 0
            for _, _, size in spans[start:end]:
                yield data[at : at + size]
                at += size
            start = end

    def _visit(self, visit: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
        with self._lock:
            return self._exchange(visit)

    def _exchange(self, visit: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
        parcels, self._parcels = self._parcels, []
        head = {**visit, "files": [(name, offset, len(data), packed) for name, offset, data, packed in parcels]}
        archive = b"" if self._reached and not visit.get("clean") else zipapp()
        stdin = b"".join([archive, json.dumps(head).encode(), b"\n", *(parcel[2] for parcel in parcels)])
        give_up = None
        while True:
            try:
                done = self._shell.run(boot_command(self.folder, len(archive)), stdin, 120)
                break
            except HostLost as error:
                # A host that has answered before gets time to come back. One that never did is reported at once.
                give_up = give_up or time.monotonic() + _RECONNECT_S
                if not self._reached or error.final or time.monotonic() > give_up or self._stop.wait(1):
                    self._pushed.clear()
                    raise
        self.visited = True
        _, marked, rest = done.stdout.partition(MARK)
        line, _, payload = rest.partition(b"\n")
        try:
            answer = dict(json.loads(line)) if marked else {"failure": _why(done.code, done.stderr)}
        except (TypeError, ValueError):
            answer = {"failure": "its answer cannot be read"}
        if "failure" in answer:
            self._reached = False
            self._pushed.clear()
            raise HostLost(f"{self.name} cannot run the runner: {answer['failure']}")
        self._reached = True
        return answer, payload


def work_folder(run_id: str, host: str) -> str:
    """In /var/tmp, so that a journal survives a restart. Two inventory hosts may be one machine."""
    return f"/var/tmp/fleet-{run_id}-{hashlib.sha256(host.encode()).hexdigest()[:8]}"


def _cuts(size: int) -> range:
    return range(0, size, MOST_BYTES)


def _why(code: int, stderr: str) -> str:
    if code == 127:
        return "it has no python3. Install Python 3.8 or later, or set `ansible_python_interpreter`"
    return (stderr.strip().splitlines() or [f"it exited {code}"])[-1][:400]
