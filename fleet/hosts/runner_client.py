"""The controller's side of the runner's protocol, for one machine: upload, start batches, collect, clean up.

`agent_runner.protocol` describes the calls.
"""

import hashlib
import json
import logging
import secrets
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import InitVar, dataclass, field
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from agent_runner.rpc import MARK, MAX_BYTES
from agent_runner.secrets import redact
from fleet.errors import HostLost
from fleet.files import atomic
from fleet.hosts.archive import boot_command, zipapp
from fleet.hosts.connection import Completed, Connection
from fleet.results.cleanup import HostCleanup
from fleet.wire.endpoint import Endpoint
from fleet.wire.reply import Artifact, Reply

log = logging.getLogger(__name__)

_POLL_S = 1.5
_PAGE_REPLIES = 500  # A parsed reply takes ten times the memory of its line.
_RECONNECT_S = 30
_UNKNOWN = "any that an earlier session left"
_UPLOAD_BYTES = MAX_BYTES // 2
_MAX_LINE_BYTES = 32 * 1024 * 1024
_MAX_ARTIFACT_BYTES = 256 * 1024 * 1024
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class StoppedEarly(HostLost):
    """The machine answers, but its batch ended before its plan did."""


class _FilePiece(NamedTuple):
    name: str
    offset: int
    data: bytes
    compressed: bool


@dataclass
class Batch:
    """Jobs for one detached run of the runner. They are encoded at once, so a batch can be handed to another thread."""

    jobs: InitVar[Iterable[Mapping[str, Any]]]
    concurrency: int = 1
    timeout: float | None = None
    max_retries: int = 1
    endpoint: Endpoint | None = None
    secrets: Sequence[str] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """What the jobs need in the work folder, by name."""
    probe: Mapping[str, Any] | None = None
    """A job that is known to work. If it fails after a few outages in a row, the batch stops."""
    shares_host: bool = False
    """Whether other batches are about to start on the same machine, and must not wait for this one's replies."""
    plan: list[tuple[int, bytes]] = field(init=False, repr=False)
    """The jobs as lines of JSON, in compressed pieces, each with its offset."""

    def __post_init__(self, jobs: Iterable[Mapping[str, Any]]) -> None:
        self.plan, offset, text = [], 0, bytearray()
        for job in jobs:
            text += _encode(job).encode() + b"\n"
            if len(text) >= _UPLOAD_BYTES:
                self.plan.append((offset, zlib.compress(text, 1)))
                offset, text = offset + len(text), bytearray()
        self.plan.append((offset, zlib.compress(text, 1)))


class RunnerClient:
    """Several threads may each run a batch through one client. Their calls take turns."""

    def __init__(self, connection: Connection, run_id: str) -> None:
        self.name = connection.name
        self.folder = work_folder(run_id, connection.name)
        self.used = False
        """Whether the work folder may exist."""
        self.uncollected: set[str] = set()
        """The batches whose journals have not been followed to their end."""
        self._connection = connection
        self._lock = threading.Condition(threading.RLock())
        self._starting: set[str] = set()
        self._installed = False
        self._uploaded: set[str] = set()
        self._pending: list[_FilePiece] = []
        self._stop = threading.Event()

    def handshake(self) -> dict[str, Any]:
        """Upload the runner. The answer has the machine's `python` version, and the `batches` already in its folder."""
        return self._call({})[0]

    def leftover_batches(self) -> list[str]:
        """The batches that an earlier session left. Until they are known and collected, the folder must stay."""
        self.uncollected.add(_UNKNOWN)
        batches = [str(name) for name in self.handshake()["batches"]]
        self.uncollected.update(batches)
        self.uncollected.discard(_UNKNOWN)
        return batches

    def run(self, batch: Batch, stop: threading.Event | None = None, artifacts: Path | None = None) -> Iterator[Reply]:
        """Run the jobs, and yield the replies as they come. Once `stop` is set, what is in flight is dropped.

        Raises `HostLost`, or `StoppedEarly` after the last reply that there is.
        """
        return chain.from_iterable(self.pages(batch, stop, artifacts))

    def pages(self, batch: Batch, stop: threading.Event | None, artifacts: Path | None) -> Iterator[list[Reply]]:
        """As `run`, with replies that came together in one list."""
        self._stop = stop or self._stop
        name = f"{time.time_ns():x}-{secrets.token_hex(2)}"
        hidden = [*batch.secrets, *(batch.endpoint.secrets if batch.endpoint else ())]
        settings = {
            "id": name,
            "concurrency": batch.concurrency,
            "timeout": batch.timeout,
            "max_retries": batch.max_retries,
            "endpoint": batch.endpoint.for_runner() if batch.endpoint else None,
            "secrets": hidden,
            "probe": batch.probe,
        }
        log.debug("%s: starting batch %s in %s", self.name, name, self.folder)
        try:
            with self._ahead_of_polls(name):
                for offset, piece in takewhile(lambda _: not self._stop.is_set(), batch.plan):
                    self._upload(_FilePiece(f"{name}.plan", offset, piece, compressed=True))
                for file, path in batch.files.items():
                    self._upload_file(file, path)
                if self._stop.is_set():
                    return
                self.uncollected.add(name)
                poll = {"batch": name, "offset": 0, "wait": 0 if batch.shares_host else _POLL_S}
                first_answer = self._call({"start": settings, **poll})
            yield from self.collect(name, stop, artifacts, first_answer)
        except HostLost as error:
            raise type(error)(redact(str(error), hidden)) from None

    def collect(
        self,
        batch: str,
        stop: threading.Event | None = None,
        artifacts: Path | None = None,
        first_answer: tuple[dict[str, Any], bytes] | None = None,
    ) -> Iterator[list[Reply]]:
        """Follow a batch's journal from its beginning until the batch has ended. A torn last line is dropped."""
        self._stop = stop or self._stop
        self.uncollected.add(batch)
        offset, unfinished = 0, b""
        while True:
            stopping = self._stop.is_set() and not first_answer
            answer, compressed = first_answer or self._poll(batch, offset, stopping)
            first_answer = None
            try:
                data = zlib.decompressobj().decompress(compressed, MAX_BYTES)
            except zlib.error:
                raise HostLost(f"{self.name} sent a journal that cannot be read") from None
            offset += len(data)
            *lines, unfinished = (unfinished + data).split(b"\n")
            del data
            if len(unfinished) > _MAX_LINE_BYTES:
                raise HostLost(f"{self.name} sent a journal line of more than {_MAX_LINE_BYTES >> 20} MiB")
            for start in range(0, len(lines), _PAGE_REPLIES):
                yield self._parse(lines[start : start + _PAGE_REPLIES], artifacts)
            if not answer.get("more"):
                self.uncollected.discard(batch)
                if answer.get("why") and not stopping:
                    raise StoppedEarly(f"{self.name}: {answer['why']}")
                return

    def stop_batches(self) -> None:
        """End every batch, if the machine can be reached. Their journals stay."""
        with suppress(HostLost):
            self._call({"stop": True})

    def clean(self) -> HostCleanup:
        """Remove the work folder and end what was started from it. Collect first: this destroys the journals."""
        try:
            answer, _ = self._call({"clean": True})
            report = HostCleanup(host=self.name, clean=not answer["left"], **answer)
        except (HostLost, ValidationError, KeyError, TypeError) as error:
            return HostCleanup(host=self.name, clean=None, problem=str(error))
        self._installed = self.used = False
        self._uploaded.clear()
        return report

    def _parse(self, lines: Sequence[bytes], artifacts: Path | None) -> list[Reply]:
        """The replies on these lines, once the files that they saved are in `artifacts`."""
        try:
            replies = [Reply.model_validate_json(line) for line in lines]
        except ValidationError:
            raise HostLost(f"{self.name} sent a journal that cannot be read") from None
        if artifacts:
            self._download([reply.artifact for reply in replies if reply.artifact], artifacts)
        return replies

    @contextmanager
    def _ahead_of_polls(self, batch: str) -> Iterator[None]:
        """A poll holds the connection while it waits for replies, so a batch that is starting goes first."""
        self._starting.add(batch)
        with self._lock:
            try:
                yield
            finally:
                self._starting.discard(batch)
                self._lock.notify_all()

    def _poll(self, batch: str, offset: int, stop: bool) -> tuple[dict[str, Any], bytes]:
        with self._lock:
            self._lock.wait_for(lambda: not self._starting)
            return self._call({"batch": batch, "offset": offset, "wait": _POLL_S / len(self.uncollected), "stop": stop})

    def _upload_file(self, name: str, path: Path) -> None:
        if name in self._uploaded:
            return
        with path.open("rb") as file:
            for offset in range(0, path.stat().st_size or 1, _UPLOAD_BYTES):
                if self._stop.is_set():
                    return
                self._upload(_FilePiece(name, offset, file.read(_UPLOAD_BYTES), compressed=False))
        self._uploaded.add(name)

    def _upload(self, upload: _FilePiece) -> None:
        """Small uploads travel with the next call."""
        self._pending.append(upload)
        if sum(len(pending.data) for pending in self._pending) >= _UPLOAD_BYTES:
            self._call({})

    def _download(self, wanted: Sequence[Artifact], folder: Path) -> None:
        missing = {one.sha256: one.bytes for one in wanted if not (folder / one.sha256).exists()}
        if any(size > _MAX_ARTIFACT_BYTES for size in missing.values()):
            raise HostLost(f"{self.name} offered a file of more than {_MAX_ARTIFACT_BYTES >> 20} MiB")
        spans = [(name, at, min(MAX_BYTES, size - at)) for name, size in missing.items() for at in _offsets(size)]
        pieces = self._read(spans)
        for name, size in missing.items():
            with atomic(folder / name) as file:
                digest = hashlib.sha256()
                for _ in _offsets(size):
                    piece = next(pieces)
                    digest.update(piece)
                    file.write(piece)
                if digest.hexdigest() != name:
                    raise HostLost(f"{self.name} sent a file that does not match its hash")

    def _read(self, spans: Sequence[tuple[str, int, int]]) -> Iterator[bytes]:
        """The bytes of each (file, offset, size), asking for as many at a time as fit in one answer."""
        start = 0
        while start < len(spans):
            end, total = start, 0
            while end < len(spans) and total + spans[end][2] <= MAX_BYTES:
                total, end = total + spans[end][2], end + 1
            _, data = self._call({"fetch": spans[start:end]})
            at = 0
            for _, _, size in spans[start:end]:
                yield data[at : at + size]
                at += size
            start = end

    def _call(self, call: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
        """The answer and its payload."""
        with self._lock:
            uploads, self._pending = self._pending, []
            head = {**call, "files": [(one.name, one.offset, len(one.data), one.compressed) for one in uploads]}
            archive = b"" if self._installed and not call.get("clean") else zipapp()
            stdin = b"".join([archive, json.dumps(head).encode(), b"\n", *(one.data for one in uploads)])
            done = self._run_with_retries(boot_command(self.folder, len(archive)), stdin)
            self.used = True
            _, marked, rest = done.stdout.partition(MARK)
            line, _, payload = rest.partition(b"\n")
            try:
                answer = dict(json.loads(line)) if marked else {"failure": _why_it_failed(done)}
            except (TypeError, ValueError):
                answer = {"failure": "its answer cannot be read"}
            self._installed = "failure" not in answer
            if not self._installed:
                log.debug("%s: the runner exited %d: %s", self.name, done.code, done.stderr[-2000:])
                self._uploaded.clear()
                raise HostLost(f"{self.name} cannot run the runner: {answer['failure']}")
            return answer, payload

    def _run_with_retries(self, command: str, stdin: bytes) -> Completed:
        """A machine that has answered before gets time to come back. One that never did is reported at once."""
        give_up = None
        while True:
            try:
                return self._connection.run(command, stdin, 120)
            except HostLost as error:
                give_up = give_up or time.monotonic() + _RECONNECT_S
                if not self._installed or error.final or time.monotonic() > give_up or self._stop.wait(1):
                    self._uploaded.clear()
                    raise


def work_folder(run_id: str, host: str) -> str:
    """In /var/tmp, so that a journal survives a restart. Two hosts of an inventory may be one machine."""
    return f"/var/tmp/fleet-{run_id}-{hashlib.sha256(host.encode()).hexdigest()[:8]}"


def _offsets(size: int) -> range:
    return range(0, size, MAX_BYTES)


def _why_it_failed(done: Completed) -> str:
    if done.code == 127:
        return "it has no python3. Install Python 3.8 or later, or set `ansible_python_interpreter`"
    return (done.stderr.strip().splitlines() or [f"it exited {done.code}"])[-1][:400]
