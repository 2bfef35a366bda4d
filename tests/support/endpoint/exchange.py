"""One connection to the scripted endpoint. `http.server` would spend most of a request parsing its headers."""

import hashlib
import json
import uuid
from contextlib import nullcontext, suppress
from http import HTTPStatus
from socketserver import StreamRequestHandler

from tests.support.endpoint import bodies
from tests.support.endpoint.script import Request

_LONGEST_FAULT_S = 600


class HangUp(Exception):
    pass


class Exchange(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        server = self.server
        with server.lock:
            server.connections += 1
            server.sockets.add(self.connection)
        with suppress(HangUp, OSError):
            while request := self.read():
                with server.lock:
                    server.requests += [request] if server.log else []
                    server.in_flight += 1
                    server.most_in_flight = max(server.most_in_flight, server.in_flight)
                try:
                    with server.slots if request.method == "POST" else nullcontext():
                        last = self.answer(request)
                finally:
                    with server.lock:
                        server.in_flight -= 1
                # Sent after the count has dropped, since the client may ask again at once.
                self.wfile.write(last)
                if request.headers.get("connection", "").lower() == "close":
                    break
        server.sockets.discard(self.connection)

    def read(self):
        start = self.rfile.readline().decode("latin-1").split()
        if len(start) != 3:
            return None
        headers = {}
        while line := self.rfile.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        if headers.get("transfer-encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return Request(start[0], start[1], headers, body, self.client_address[0]) if len(body) >= length else None

    def pause(self, seconds):
        if seconds and self.server.closing.wait(seconds):
            raise HangUp

    def answer(self, request):
        """Send all of the reply but its last bytes, and return those."""
        server = self.server
        say, model = server.decide(request)
        self.pause(say.delay + (server.delay if request.method == "POST" else 0))
        headers = self.headers(request, say, model)
        streamed = request.route == "chat/completions" and request.json.get("stream") and say.body is None
        if say.fault in ("silence", "reset"):
            self.connection.settimeout(_LONGEST_FAULT_S)
            self.rfile.read(1 if say.fault == "silence" else 0)
            raise HangUp
        if say.fault == "redirect":
            return _whole(307, {"location": say.location}, b"")
        if say.fault == "garbage":
            return _whole(200, headers | {"content-type": "text/html"}, b"<html>\xff\xfe Bad Gateway")
        if say.fault == "echo-key":
            return _whole(500, headers, bodies.error(500, None, f"Refused {request.headers.get('authorization')}"))
        if say.fault in bodies.ERRORS and not (streamed and say.fault in ("error-event", "loop")):
            if say.fault == "429":
                headers["llm_provider-retry-after" if server.flavour == "litellm" else "retry-after"] = say.retry_after
            return _whole(bodies.ERRORS[say.fault][0], headers, bodies.error(*bodies.ERRORS[say.fault]))
        counts = bodies.usage(request, say) if request.route == "chat/completions" else None
        if streamed:
            return self.stream(request, say, model, headers, counts)
        if server.price and counts:
            headers["x-litellm-response-cost"] = repr(server.price * counts["total_tokens"])
        if say.fault == "trickle":
            self.wfile.write(_head(200, headers | {"transfer-encoding": "chunked"}))
            self.trickle(_chunked(b" "))
        reply = _whole(say.status, headers, bodies.completion(say, model, counts) if say.body is None else say.body)
        if say.fault == "cut":
            self.wfile.write(reply[:-10])
            raise HangUp
        return reply

    def stream(self, request, say, model, headers, counts):
        litellm = self.server.flavour == "litellm"
        pending = _head(say.status, headers | {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for delta in bodies.deltas(say):
            pending += _event(bodies.chunk(model, delta))
            if say.token_delay or say.fault:
                self.wfile.write(pending)
                pending = b""
                self.pause(say.token_delay)
        if say.fault == "cut":
            raise HangUp
        if say.fault == "trickle":
            self.trickle(_event(bodies.chunk(model, {"content": " and"})))
        if say.fault in bodies.ERRORS:
            return _event(bodies.error(*bodies.ERRORS[say.fault])) + _chunked(b"")
        if self.server.price:
            counts["cost"] = self.server.price * counts["total_tokens"]
        wanted = say.usage and request.json.get("stream_options", {}).get("include_usage")
        ending = b"".join(map(_event, bodies.ending(say, model, counts if wanted else None, litellm)))
        return pending + ending + _chunked(b"data: [DONE]\n\n") + _chunked(b"")

    def trickle(self, piece):
        for _ in range(_LONGEST_FAULT_S * 20):
            self.wfile.write(piece)
            self.pause(0.05)
        raise HangUp

    def headers(self, request, say, model):
        headers = {"content-type": "application/json"}
        if self.server.flavour == "llama":
            headers["server"] = "llama.cpp"
        # Like LiteLLM itself, which marks neither its list of models nor a refused key.
        if self.server.flavour == "litellm" and request.method == "POST":
            if not self.server.unauthorised(request):
                headers["x-litellm-call-id"] = str(uuid.uuid4())
            if model and say.status == 200 and say.fault not in ("429", "500", "overflow", "no-images"):
                headers["x-litellm-version"] = "1.108.22"
                headers["x-litellm-model-id"] = hashlib.sha256(model.encode()).hexdigest()
                if request.route not in ("audio/speech", "images/generations"):
                    headers["x-litellm-model-name"] = f"openai/{model}"
                    headers["x-litellm-model-group"] = model
                    headers["x-litellm-attempted-retries"] = "0"
                    headers["x-litellm-attempted-fallbacks"] = str(int(say.fault == "fallback"))
            if say.fault == "cached":
                headers["x-litellm-cache-key"] = hashlib.sha256(request.body).hexdigest()
        return headers | say.headers


def _head(status, headers):
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def _whole(status, headers, body):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return _head(status, headers | {"content-length": len(content)}) + content


def _chunked(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


def _event(document):
    return _chunked(b"data: %s\n\n" % json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace"))
