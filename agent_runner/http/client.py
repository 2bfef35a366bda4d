"""One timed HTTP exchange, recorded as it happened."""

from __future__ import annotations

import hashlib
import http.client
import os
import threading
import time
from typing import Any, Iterator, Sequence
from urllib.parse import urlsplit

from agent_runner.http.body import build_body
from agent_runner.http.connection import HttpConnection, Watchdog
from agent_runner.http.sse import Stream, parse_json
from agent_runner.secrets import StreamMask, redact

MOST_TEXT_BYTES = 2 * 1024 * 1024
MOST_SAVED_BYTES = 256 * 1024 * 1024

_LITELLM = ("call-id", "version", "model-group", "model-name", "model-id", "attempted-fallbacks", "attempted-retries")
_KEPT_HEADERS = frozenset(
    ["content-type", "server", "location", "retry-after", "llm_provider-retry-after", "llm_provider-server"]
    + [f"x-litellm-{name}" for name in (*_LITELLM, "cache-key", "response-cost", "overhead-duration-ms")]
)


class _Fault(Exception):
    """Its arguments are the fault's kind and message."""


class Client:
    """Sends jobs to one endpoint, over one connection for each thread."""

    def __init__(self, endpoint: dict[str, Any] | None, folder: str, secrets: Sequence[str]) -> None:
        self._endpoint = endpoint or {}
        self._base = urlsplit(self._endpoint.get("url", "")).path
        self._folder = folder
        self._secrets = secrets
        self._watchdog = Watchdog()
        self._threads = threading.local()

    def exchange(self, job: dict[str, Any], timeout: float) -> dict[str, Any]:
        record: dict[str, Any] = {"started": round(time.time(), 3)}
        body, headers = build_body(job, self._folder)
        connection, target = self._aim(job, headers)
        try:
            sock = connection.ready(timeout)
        except (OSError, http.client.HTTPException) as error:
            where = f"{connection.http.host}:{connection.http.port}"
            return {**record, "fault": {"kind": "connection", "message": f"cannot connect to {where}: {error}"}}

        stream = Stream()
        fault: tuple[str, ...] | None = None
        started = time.perf_counter()
        self._watchdog.deadlines[sock] = started + timeout
        try:
            with connection.send(target, body, headers) as response:
                ended = self._receive(response, job, record, stream)
        except _Fault as error:
            fault = error.args
        except (OSError, http.client.HTTPException, ValueError) as error:
            fault = ("cut" if "status" in record else "connection", f"the connection broke: {error!r}")
        finally:
            del self._watchdog.deadlines[sock]
            connection.used = time.perf_counter()

        if not fault and ended >= started + timeout:
            # Where a body runs to the end of the connection, the watchdog's cut looks like its end.
            fault = ("cut", "")
        if fault:
            ended = connection.used
            if ended >= started + timeout:
                fault = _out_of_time(stream, ended, timeout)
            record["fault"] = {"kind": fault[0], "message": fault[1]}
        # After an error some servers hang up without saying so.
        if fault or "url" in job or response.status != 200 or response.will_close:
            connection.http.close()
        record["wall_s"] = round(ended - started, 6)
        if stream.first_token is not None and stream.last_token is not None:
            record["ttft_s"] = round(stream.first_token - started, 6)
            record["last_token_s"] = round(stream.last_token - started, 6)
        if stream.first_token is not None or stream.complete:
            record["body"] = stream.document()
        return record

    def _aim(self, job: dict[str, Any], headers: dict[str, str]) -> tuple[HttpConnection, str]:
        if "url" in job:
            # An address that came in a reply gets neither the key nor the endpoint's connection.
            parts = urlsplit(job["url"])
            return HttpConnection(job["url"]), (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        if not hasattr(self._threads, "connection"):
            self._threads.connection = HttpConnection(self._endpoint["url"])
        if self._endpoint.get("authorization"):
            headers["Authorization"] = self._endpoint["authorization"]
        headers.update(job.get("headers", ()))
        query = "&".join(filter(None, (self._endpoint.get("query"), job.get("query"))))
        return self._threads.connection, f"{self._base}/{job['route']}" + (f"?{query}" if query else "")

    def _receive(
        self, response: http.client.HTTPResponse, job: dict[str, Any], record: dict[str, Any], stream: Stream
    ) -> float:
        """Read the reply into `record` or `stream`, and give the moment at which its last byte came."""
        record["status"] = response.status
        record["headers"] = {n: v for name, v in response.getheaders() if (n := name.lower()) in _KEPT_HEADERS}
        if response.status == 200 and job.get("save"):
            record["artifact"] = self._save(response)
            return time.perf_counter()
        if response.status == 200 and "event-stream" in record["headers"].get("content-type", ""):
            return _follow(response, stream)
        data = b"".join(_pieces(response, MOST_TEXT_BYTES))
        ended = time.perf_counter()
        try:
            record["body"] = parse_json(data)
        except (ValueError, RecursionError):
            record["body"] = redact(data.decode("utf-8", "replace"), self._secrets)[:4000]
        return ended

    def _save(self, response: http.client.HTTPResponse) -> dict[str, Any]:
        draft = os.path.join(self._folder, f"draft-{os.getpid()}-{threading.get_ident()}")
        digest, mask = hashlib.sha256(), StreamMask(self._secrets)
        with open(draft, "wb") as file:
            for piece in _pieces(response, MOST_SAVED_BYTES):
                safe = mask.feed(piece)
                digest.update(safe)
                file.write(safe)
            size = file.tell()
        os.replace(draft, os.path.join(self._folder, digest.hexdigest()))
        return {"sha256": digest.hexdigest(), "bytes": size}


def _pieces(response: http.client.HTTPResponse, limit: int) -> Iterator[bytes]:
    """The body as it comes, ending with an empty piece."""
    size = 0
    while piece := response.read1(65536):
        size += len(piece)
        if size > limit:
            raise _Fault("too_large", f"the reply is larger than {limit >> 20} MiB")
        yield piece
    if response.length:
        raise _Fault("cut", f"the reply ended {response.length} bytes early")
    yield b""


def _follow(response: http.client.HTTPResponse, stream: Stream) -> float:
    ended = None
    try:
        for piece in _pieces(response, MOST_SAVED_BYTES):
            now = time.perf_counter()
            try:
                stream.feed(piece or b"\n\n", now)
            except ValueError as error:
                raise _Fault("garbage" if piece else "cut", str(error)) from None
            if stream.size > MOST_TEXT_BYTES:
                kind = "loop" if stream.last_token == now else "too_large"
                raise _Fault(kind, f"the answer grew past {MOST_TEXT_BYTES >> 20} MiB")
            if stream.done and ended is None:
                ended = now
    except (OSError, http.client.HTTPException):
        if ended is None and not stream.failed:
            raise
    if not stream.complete:
        raise _Fault("cut", "the stream ended before the answer did")
    return ended or time.perf_counter()


def _out_of_time(stream: Stream, now: float, timeout: float) -> tuple[str, str]:
    """A model that is still answering is too slow. One that has gone quiet is an outage."""
    if stream.last_token is not None and now - stream.last_token < min(timeout / 2, 30):
        return "deadline", f"still answering after {timeout:g} s"
    return "silence", f"no whole answer within {timeout:g} s; raise --timeout if the model is just slow"
