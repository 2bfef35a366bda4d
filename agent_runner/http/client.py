"""One timed HTTP exchange, recorded as it happened."""

from __future__ import annotations

import http.client
import os
import threading
import time
from typing import Iterator, Protocol
from urllib.parse import urlsplit

from agent_runner.deadline import Deadline
from agent_runner.http.body import build_body
from agent_runner.http.connection import HttpConnection, Watchdog
from agent_runner.http.sse import Stream, parse_json
from agent_runner.protocol import EndpointSettings, Job, JobRecord
from agent_runner.secrets import Secrets

MAX_TEXT_BYTES = 2 * 1024 * 1024
MAX_SAVED_BYTES = 256 * 1024 * 1024

_SHORT_BODY = 4000
_STALE_S = 5.0  # A connection that the server had already closed fails well within this time.
_LITELLM = ("call-id", "version", "model-group", "model-name", "model-id", "attempted-fallbacks", "attempted-retries")
_KEPT_HEADERS = frozenset(
    ["content-type", "server", "location", "retry-after", "llm_provider-retry-after", "llm_provider-server"]
    + [f"x-litellm-{name}" for name in (*_LITELLM, "cache-key", "response-cost", "overhead-duration-ms")]
)


class StreamListener(Protocol):
    """Gets a stream's bytes as they come. Once it has heard any, the request is not tried again."""

    has_heard: bool

    def hear(self, piece: bytes, stream: Stream) -> None: ...


class _ExchangeFailed(Exception):
    """Its arguments are the fault's kind and message."""


class Client:
    """Sends jobs to one endpoint, over one connection for each thread."""

    def __init__(self, endpoint: EndpointSettings, folder: str, mask: Secrets) -> None:
        self._endpoint = endpoint
        self._base = urlsplit(endpoint.get("url", "")).path
        self._folder = folder
        self._mask = mask
        self._watchdog = Watchdog()
        self._threads = threading.local()

    def exchange(self, job: Job, deadline: Deadline, listener: StreamListener | None = None) -> JobRecord:
        record: JobRecord = {"started": round(time.time(), 3)}
        body, headers = build_body(job, self._folder)
        connection, target = self._address(job, headers)
        try:
            is_reused = connection.open(deadline.wait_s)
        except (OSError, http.client.HTTPException) as error:
            where = f"{connection.http.host}:{connection.http.port}"
            return {**record, "fault": {"kind": "connection", "message": f"cannot connect to {where}: {error}"}}

        stream = Stream()
        fault: tuple[str, ...] | None = None
        started = time.perf_counter()
        self._watchdog.sockets[deadline] = connection.http.sock
        try:
            with connection.send(target, body, headers) as response:
                record["status"] = response.status
                record["headers"] = _kept_headers(response)
                is_stream = "event-stream" in record["headers"].get("content-type", "")
                if is_stream and response.status == 200 and not job.get("save"):
                    ended = _read_stream(response, stream, deadline, listener)
                else:
                    ended = self._read_whole(response, job, record)
        except _ExchangeFailed as error:
            fault = error.args
        except (OSError, http.client.HTTPException, ValueError) as error:
            fault = ("cut" if "status" in record else "connection", f"the connection broke: {error!r}")
        finally:
            del self._watchdog.sockets[deadline]
            connection.last_used = time.perf_counter()

        # Where a body runs to the end of the connection, the watchdog's cut looks like its end.
        fault = None if stream.complete and not fault else deadline.fault or fault
        # After an error some servers hang up without saying so.
        if fault or deadline.fault or "url" in job or response.status != 200 or response.will_close:
            connection.http.close()
        if fault:
            ended = connection.last_used
            if fault[0] == "connection" and is_reused and ended - started < _STALE_S:
                return self.exchange(job, deadline, listener)
            record["fault"] = {"kind": fault[0], "message": fault[1]}
        else:
            deadline.alive_at = ended
        record["wall_s"] = round(ended - started, 6)
        if stream.first_token is not None and stream.last_token is not None:
            record["ttft_s"] = round(stream.first_token - started, 6)
            record["last_token_s"] = round(stream.last_token - started, 6)
        if stream.first_token is not None or stream.complete:
            record["body"] = stream.document()
        return record

    def _address(self, job: Job, headers: dict[str, str]) -> tuple[HttpConnection, str]:
        """The connection and the path for a job. Adds the key to `headers` where it belongs."""
        if "url" in job:
            # An address that came in a reply gets neither the key nor the endpoint's connection.
            parts = urlsplit(job["url"])
            return HttpConnection(job["url"]), (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        if not hasattr(self._threads, "connection"):
            self._threads.connection = HttpConnection(self._endpoint["url"])
        if authorization := self._endpoint.get("authorization"):
            headers["Authorization"] = authorization
        headers.update(job.get("headers", ()))
        base, route = self._base, job["route"]
        if route.startswith("messages") and not base.endswith("/v1"):
            base += "/v1"  # LiteLLM serves the other routes with or without it.
        query = "&".join(filter(None, (self._endpoint.get("query"), job.get("query"))))
        return self._threads.connection, f"{base}/{route}" + (f"?{query}" if query else "")

    def _read_whole(self, response: http.client.HTTPResponse, job: Job, record: JobRecord) -> float:
        """Read the body into `record`, and give the moment at which its last byte came."""
        if response.status == 200 and job.get("save"):
            data = self._save(response, record)
            ended = time.perf_counter()
            # A short text in place of audio or an image may be an error, which only the body shows.
            if record["artifact"]["bytes"] > _SHORT_BODY or data.lstrip()[:1] not in (b"{", b"<"):
                return ended
        else:
            data = b"".join(_pieces(response, job.get("most_bytes", MAX_TEXT_BYTES)))
            ended = time.perf_counter()
        try:
            record["body"] = parse_json(data)
        except (ValueError, RecursionError):
            record["body"] = self._mask.in_answer(data.decode("utf-8", "replace"))[:_SHORT_BODY]
        return ended

    def _save(self, response: http.client.HTTPResponse, record: JobRecord) -> bytes:
        """Write the body to a file that is named by its hash, and give the body's beginning."""
        import hashlib  # Few batches save anything, and this import slows a runner's start.

        draft = os.path.join(self._folder, f"draft-{os.getpid()}-{threading.get_ident()}")
        digest, mask, beginning = hashlib.sha256(), self._mask.for_bytes("model"), b""
        with open(draft, "wb") as file:
            for piece in _pieces(response, MAX_SAVED_BYTES):
                beginning += piece[: _SHORT_BODY - len(beginning)]
                safe = mask.feed(piece)
                digest.update(safe)
                file.write(safe)
            record["artifact"] = {"sha256": digest.hexdigest(), "bytes": file.tell()}
        os.replace(draft, os.path.join(self._folder, digest.hexdigest()))
        return beginning


def _read_stream(
    response: http.client.HTTPResponse, stream: Stream, deadline: Deadline, listener: StreamListener | None
) -> float:
    """Read the events into `stream`, and give the moment at which the answer ended."""
    ended = None
    try:
        for piece in _pieces(response, MAX_SAVED_BYTES):
            now = time.perf_counter()
            try:
                stream.feed(piece or b"\n\n", now)
            except ValueError as error:
                raise _ExchangeFailed("garbage" if piece else "cut", str(error)) from None
            if listener:
                listener.hear(piece, stream)
            _check_progress(stream, deadline, now)
            if stream.done and ended is None:
                ended = now
    except (OSError, http.client.HTTPException):
        if ended is None and not stream.failed:
            raise
    if stream.ended_in_loop:
        raise _ExchangeFailed("loop", "the server ended the stream because the model kept repeating one token")
    if not stream.complete:
        raise _ExchangeFailed("cut", "the stream ended before the answer did")
    return ended or time.perf_counter()


def _check_progress(stream: Stream, deadline: Deadline, now: float) -> None:
    """Raises `_ExchangeFailed` if the answer has gone on for too long."""
    is_answering = stream.last_token == now
    if stream.size > MAX_TEXT_BYTES:
        raise _ExchangeFailed(
            "loop" if is_answering else "too_large", f"the answer grew past {MAX_TEXT_BYTES >> 20} MiB"
        )
    if is_answering and not stream.complete:
        deadline.heard(now, stream.tail)
        if deadline.fault:
            raise _ExchangeFailed(*deadline.fault)
        # A chunk is usually one token or more, but some servers send single characters.
        if deadline.token_limit and stream.chunks > 8 * deadline.token_limit + 1024:
            raise _ExchangeFailed("loop", f"the answer ran far past its limit of {deadline.token_limit} tokens")


def _kept_headers(response: http.client.HTTPResponse) -> dict[str, str]:
    headers = {lower: value for name, value in response.headers.raw_items() if (lower := name.lower()) in _KEPT_HEADERS}
    if "retry-after" in headers or "llm_provider-retry-after" in headers:
        headers["date"] = response.getheader("date", "")
    return headers


def _pieces(response: http.client.HTTPResponse, limit: int) -> Iterator[bytes]:
    """The body as it comes, ending with an empty piece."""
    size = 0
    while piece := response.read1(65536):
        size += len(piece)
        if size > limit:
            raise _ExchangeFailed("too_large", f"the reply is larger than {limit >> 20} MiB")
        yield piece
    if response.length:
        raise _ExchangeFailed("cut", f"the reply ended {response.length} bytes early")
    yield b""
