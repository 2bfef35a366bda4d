"""The endpoint's state and decisions; `exchange` puts them on the wire."""

import hashlib
import socket
import threading
from contextlib import nullcontext, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from socketserver import ThreadingTCPServer

from tests.support.endpoint import bodies, media
from tests.support.endpoint.exchange import Exchange
from tests.support.endpoint.script import Rule, Say

_ROUTES = ("chat/completions", "embeddings", "audio/transcriptions", "audio/speech", "images/generations")
_EXTENSIONS = ("cache", "disable_fallbacks", "num_retries", "cache_prompt")


def _refusal(status, kind, message):
    return Say(status=status, body=bodies.error(status, kind, message))


class ScriptedEndpoint(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self,
        models=("scripted",),
        *,
        flavour="litellm",
        key=None,
        bind="127.0.0.1",
        port=0,
        default="OK",
        accuracy=None,
        text_only=(),
        fallbacks=None,
        refuses=(),
        cache=False,
        delay=0,
        price=None,
        log=True,
        slots=None,
        limits=False,
    ):
        assert flavour in ("litellm", "llama", "openai")
        super().__init__((bind, port), Exchange)
        self.models, self.flavour, self.key, self.default = list(models), flavour, key, default
        self.accuracy, self.text_only, self.fallbacks = dict(accuracy or {}), text_only, dict(fallbacks or {})
        self.refuses, self.cache, self.delay, self.price, self.log = refuses, cache, delay, price, log
        self.limits = limits
        self.slots = threading.Semaphore(slots) if slots else nullcontext()
        self.port = self.server_address[1]
        self.url = f"http://{bind}:{self.port}/v1"
        self.requests, self.rules, self.sockets = [], [], set()
        self.connections = self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self._knowledge = None
        self._cached = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def script(self, reply, *, when=None, model=None, route=None, times=None):
        self.rules.append(Rule(reply, when, model, route, times))
        return self

    def learn(self, *suites):
        from tests.support.endpoint.knowledge import Knowledge

        self._knowledge = self._knowledge or Knowledge()
        for suite in suites:
            self._knowledge.learn(suite)
        return self

    def decide(self, request):
        """(what to say, the model that says it)."""
        model = self.models[0] if self.flavour == "llama" else request.model
        if request.method == "GET":
            return self._scripted(request) or self._get(request), None
        if refusal := self.unauthorised(request) or self._invalid(request):
            return refusal, None
        if model in self.fallbacks:
            if request.json.get("disable_fallbacks"):
                return Say(fault="500"), None
            return replace(self._answer(request, self.fallbacks[model]), fault="fallback"), self.fallbacks[model]
        key = self._cache_key(request)
        if key in self._cached:
            return replace(self._cached[key], fault=None if request.route == "embeddings" else "cached"), model
        say = self._answer(request, model)
        if self.limits and request.route == "chat/completions":
            say = bodies.cut_off(say, request.json.get("max_tokens") or request.json.get("max_completion_tokens"))
        if key and not say.fault and say.status == 200:
            self._cached[key] = say
        return say, "another-model" if say.fault == "fallback" else model

    def _cache_key(self, request):
        if not self.cache or request.route not in _ROUTES[:3]:
            return None
        if request.route == "audio/transcriptions":
            return request.model, hashlib.sha256(request.json["file"]).digest()
        return None if request.json.get("cache", {}).get("no-cache") else hashlib.sha256(request.body).digest()

    def _get(self, request):
        if request.route == "health/liveliness" and self.flavour == "litellm":
            return Say(body=b'"I\'m alive!"')
        if refusal := self.unauthorised(request):
            return refusal
        if request.route == "models":
            owner = "llamacpp" if self.flavour == "llama" else "openai"
            listed = [{"id": model, "object": "model", "owned_by": owner} for model in self.models]
            if "return_wildcard_routes=true" not in request.path:
                listed = [model for model in listed if "*" not in model["id"]]
            return Say(body={"object": "list", "data": listed})
        return (
            Say(body={"status": "ok"}) if request.route == "health" else Say(status=404, body={"detail": "Not Found"})
        )

    def unauthorised(self, request):
        given = request.headers.get("authorization")
        if self.key is None or given == f"Bearer {self.key}":
            return None
        if self.flavour != "litellm":
            return _refusal(401, "authentication_error", "Invalid API Key")
        if given is None:
            return Say(status=500, body=b"Internal Server Error", headers={"content-type": "text/plain"})
        return _refusal(400, "no_db_connection", "No connected db.")

    def _invalid(self, request):
        route, fields = request.route, request.json
        if route not in _ROUTES:
            return Say(status=404, body={"detail": "Not Found"})
        if self.flavour != "llama" and not any(fnmatchcase(request.model or "", name) for name in self.models):
            message = f"/{route}: Invalid model name passed in model={request.model}."
            return _refusal(400, "invalid_request_error", message)
        refused = [*(self.refuses if route == _ROUTES[0] else ()), *(_EXTENSIONS if self.flavour == "openai" else ())]
        if route == "images/generations":
            refused.append("response_format")
        if name := next((name for name in refused if name in fields), None):
            return _refusal(400, None, f"UnsupportedParamsError: {request.model} doesn't support {name}={fields[name]}")
        if route == "audio/speech" and "voice" not in fields:
            return _refusal(400, None, "litellm.BadRequestError: 'voice' is required to be passed as a string")
        return Say(fault="no-images") if request.model in self.text_only and request.images else None

    def _scripted(self, request):
        for rule in list(self.rules):
            with self.lock:
                if not rule.fits(request):
                    continue
                rule.times = rule.times and rule.times - 1
            reply = rule.reply(request) if callable(rule.reply) else rule.reply
            if reply is not None:
                return reply if isinstance(reply, Say) else Say(reply)
        return None

    def _answer(self, request, model):
        """A scripted reply that only sets a fault, a delay or headers is filled in with the usual answer."""
        say = self._scripted(request) or Say()
        known, accuracy = self._knowledge, self.accuracy.get(model, 1)
        if say.body is not None:
            return say
        if request.route == "chat/completions":
            if say.content is None and not (say.tool_calls or say.reasoning_content or say.finish_reason):
                usual = (known and known.chat(request, accuracy)) or Say(self.default)
                said = ("content", "tool_calls", "reasoning_content", "finish_reason")
                return replace(say, **{name: getattr(usual, name) for name in said})
            return say
        if request.route == "embeddings":
            vector = (lambda text: known.vector(text, accuracy)) if known else media.vector
            return replace(say, body=bodies.embeddings(request, model, vector))
        if request.route == "audio/speech":
            return replace(say, body=media.speech(request.prompt), headers={"content-type": "audio/wav"} | say.headers)
        if request.route == "images/generations":
            return replace(say, body=bodies.image(request))
        audio, text = request.json["file"], say.content
        if text is None:
            text = known.transcript(audio, accuracy) if known else media.spoken_text(audio)
        return replace(say, body={"text": f" {self.default if text is None else text}", "usage": None})
