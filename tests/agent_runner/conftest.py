"""These tests also run on Python 3.8, so they use nothing of `fleet`."""

import json
import subprocess
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from agent_runner.rpc import MARK


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, dict(self.headers), self.body, self.client_address))
        plays = self.server.plays
        try:
            (plays.pop(0) if len(plays) > 1 else plays[0])(self)
        except OSError:
            self.close_connection = True

    do_GET = do_POST

    def whole(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def answer(self, text="Paris", **headers):
        self.whole({"model": "m", "choices": [{"message": {"content": text}, "finish_reason": "stop"}]}, **headers)

    def begin_stream(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        self.close_connection = True

    def event(self, finish_reason=None, **delta):
        event = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
        self.wfile.write(b"data: " + json.dumps(event).encode() + b"\n\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """Answers each request with the next of `plays`, and goes on with the last."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.daemon_threads, http.seen, http.plays = True, [], [Handler.answer]
        http.url = f"http://127.0.0.1:{http.server_address[1]}/v1"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


class Host:
    def __init__(self, folder):
        self.folder = folder

    def call(self, data=b"", **call):
        done = subprocess.run(
            [sys.executable, "-S", "-m", "agent_runner", str(self.folder)],
            input=json.dumps(call).encode() + b"\n" + data,
            capture_output=True,
            cwd=Path(__file__).parents[2],
            timeout=30,
        )
        assert done.stdout.startswith(MARK), done.stderr
        line, _, payload = done.stdout[len(MARK) :].partition(b"\n")
        return json.loads(line), payload

    def start(self, jobs, wait=20, **batch):
        plan = b"".join(json.dumps(job).encode() + b"\n" for job in jobs)
        start = {"id": "b", "concurrency": 1, "timeout": 10, "max_retries": 0, "endpoint": None, "secrets": [], **batch}
        return self._read(
            *self.call(plan, files=[["b.plan", 0, len(plan), False]], start=start, batch="b", offset=0, wait=wait)
        )

    def poll(self, wait=20, **more):
        return self._read(*self.call(batch="b", offset=0, wait=wait, **more))

    def _read(self, answer, payload):
        return answer, [json.loads(line) for line in zlib.decompress(payload).splitlines()]


@pytest.fixture
def host(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    yield Host(folder)
    if folder.exists():
        Host(folder).call(clean=True)
