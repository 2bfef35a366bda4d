"""Checking endpoint, key and model from a host, before any case is sent. `/health` would call every model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from threading import Event
from typing import Any

from agent_runner.deadline import waited_in_full
from agent_runner.http.message import has_reasoned
from agent_runner.http.outcome import limit_complaint
from fleet.errors import InputError, Interrupted, OutageError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.results.config import Settings
from fleet.results.journal import is_outage
from fleet.wire.endpoint import Dialect, Endpoint
from fleet.wire.jobs import JobWriter
from fleet.wire.reply import Reply
from fleet.wire.requests import CHAT, HttpRequest
from fleet.wire.telemetry import allowance_note, reported_model, request_notes, served_model

_LISTING_S = 20
_DROPPABLE = ("max_tokens", "temperature", "stream_options")
_MAX_TOKENS_TO_SHOW_REASONING = 4096
_NO_MODEL = "fleet-no-such-model"
_RELEASE = re.compile(r"(?:[-@:](?:latest|\d{4}-\d\d-\d\d|\d{8}|\d{3,4}))?")
_KEY_REMEDY = "Set FLEET_API_KEY, or the variable that fleet_api_key_env names, to the endpoint's key."


class CannotConnect(OutageError):
    """This host cannot reach the endpoint. Another host may."""


@dataclass(frozen=True)
class ProbeResult:
    """A model that has just answered."""

    endpoint: Endpoint
    """With all that was learnt about this model. Every later call to the model goes through this endpoint."""
    served: str | None
    reply: Reply

    @property
    def notes(self) -> list[str]:
        """What the results must say about how the model was asked."""
        sentences = {
            "temperature": "The model refused `temperature`, so it ran at its own default.",
            "max_tokens": "The model refused `max_tokens`, which was sent as `max_completion_tokens`.",
        }
        dialect = self.endpoint.dialect
        notes = [sentence for name, sentence in sentences.items() if name in dialect.refused]
        if dialect.reasons and dialect.reasoning_tokens:
            notes.append(allowance_note(dialect.reasoning_tokens))
        return list(dict.fromkeys([*notes, *request_notes(self.reply.model_copy(update={"reasoning_allowance": 0}))]))


def list_models(
    runner: RunnerClient, endpoint: Endpoint, settings: Settings | None = None, stop: Event | None = None
) -> list[str]:
    """The endpoint's models. The list is empty for a server that does not offer one."""
    entries = _model_entries(runner, endpoint, settings or Settings(), stop)
    return list(dict.fromkeys(str(name) for entry in entries for name in (entry["id"], *(entry.get("aliases") or ()))))


def _model_entries(
    runner: RunnerClient, endpoint: Endpoint, settings: Settings, stop: Event | None
) -> list[dict[str, Any]]:
    job = {
        "key": "models",
        "kind": "http",
        "route": "models",
        "timeout": min(settings.timeout or _LISTING_S, _LISTING_S),
    }
    # Unasked, LiteLLM shows `openai/*` as the names that it knows, and a local model's is not among them.
    for asking in ({**job, "query": "return_wildcard_routes=true"}, job):
        reply = _ask(runner, Batch([asking], 1, settings.timeout, settings.max_retries, endpoint), stop)
        if reply.status not in (400, 404, 422):
            break
    if reply.status in (404, 405, 501):
        return []
    # Without its database module, LiteLLM answers a request that has no key with a bare 500.
    if reply.status == 500 and not endpoint.authorization and reply.body == "Internal Server Error":
        raise InputError(f"{endpoint.url} answered HTTP 500, as LiteLLM does when it gets no key. {_KEY_REMEDY}")
    _raise_for(reply, endpoint, runner.name, "its list of models")
    entries = reply.body.get("data") if isinstance(reply.body, dict) else reply.body  # Together's is a bare array.
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise InputError(f"{endpoint.url}/models is not an OpenAI-compatible list of models. Check the URL.")
    return entries


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and "id" in entry and isinstance(entry.get("aliases") or [], list)


def choose_model(asked: str | None, listed: Sequence[str], endpoint: Endpoint) -> str:
    """The model to ask for: the one that was named, or else the endpoint's only one. `warm_up` checks the name."""
    if asked is not None:
        return asked
    if len(listed) == 1 and "*" not in listed[0]:
        return listed[0]
    found = _offered(listed) if listed else "It lists none; is the URL right?"
    raise InputError(f"Name a model of {endpoint.url} with --model or fleet_model. {found}")


def require_listed(model: str, listed: Sequence[str], endpoint: Endpoint) -> str:
    """Raises `InputError` unless the endpoint's list has the model. For callers that may not ask the model itself."""
    if not is_listed(model, listed):
        raise _no_such_model(model, listed, endpoint)
    return model


def is_listed(model: str, listed: Sequence[str]) -> bool:
    """True also where the endpoint has no list. A server may know aliases that it does not list."""
    known = (name in (model, f"{model}:latest") or ("*" in name and fnmatchcase(model, name)) for name in listed)
    return not listed or any(known)


def _no_such_model(model: str, listed: Sequence[str], endpoint: Endpoint) -> InputError:
    return InputError(f"{endpoint.url} has no model {model!r}. {_offered(listed)} Check --model or fleet_model.")


def _offered(listed: Sequence[str]) -> str:
    return f"It has: {', '.join(listed[:40])}{', ...' if len(listed) > 40 else ''}."


def warm_up(
    runner: RunnerClient,
    endpoint: Endpoint,
    model: str,
    request: HttpRequest,
    listed: Sequence[str],
    settings: Settings,
    stop: Event,
    reasoning_tokens: int,
) -> ProbeResult:
    """Ask until the endpoint's dialect is known, and the model has answered in it under its own name."""
    asker = _Asker(runner, request, settings, stop)
    dialect = replace(endpoint.dialect, model_names=(), deployment=None, reasoning_tokens=reasoning_tokens)
    # Until LiteLLM has shown itself its cache and fallbacks are on, so a first fault proves nothing.
    is_first = endpoint.dialect == Dialect()
    while True:
        endpoint = replace(endpoint, dialect=dialect)
        reply = asker.ask(endpoint, model, retry=not is_first)
        dialect = _learn(dialect, reply, request)
        if dialect == endpoint.dialect and not (is_first and _deserves_retry(reply, settings)):
            break
        is_first = False
    if not is_listed(model, listed) and not _is_hidden_alias(reply, endpoint, asker):
        raise _no_such_model(model, listed, endpoint)
    _raise_for(reply, endpoint, runner.name, f"a warm-up request for {model!r}", _has_images(request))
    reported = [name for name in (reply.headers.get("x-litellm-model-group"), reported_model(reply)) if name]
    if not (dialect.litellm or dialect.llama_cpp) and model in listed:
        for name in reported:
            if name in listed and not _is_release_of(name, model) and not asker.are_aliases(endpoint, name, model):
                raise OutageError(f"{endpoint.url} answered with {name!r} when it was asked for {model!r}.")
    if request.route == CHAT and dialect.reasons is None:
        dialect = replace(dialect, reasons=_reasons(reply, endpoint, model, asker))
    names, deployment = tuple(dict.fromkeys([model, *reported])), reply.headers.get("x-litellm-model-id")
    endpoint = replace(endpoint, dialect=replace(dialect, model_names=names, deployment=deployment))
    return ProbeResult(endpoint, served_model(reply), reply)


@dataclass(frozen=True)
class _Asker:
    """Sends one warm-up request from one host."""

    runner: RunnerClient
    request: HttpRequest
    settings: Settings
    stop: Event

    def ask(self, endpoint: Endpoint, model: str, retry: bool = True) -> Reply:
        writer = JobWriter(self.settings.stream)
        job = writer.http("warm-up", self.request, endpoint, model)
        retries = self.settings.max_retries if retry else 0
        return _ask(
            self.runner, Batch([job], 1, self.settings.timeout, retries, endpoint, files=writer.files), self.stop
        )

    def are_aliases(self, endpoint: Endpoint, *names: str) -> bool:
        """vLLM answers under the first of a model's names, and lists each of them with the same `root`."""
        entries = _model_entries(self.runner, endpoint, self.settings, self.stop)
        listed_as = (
            [entry for entry in entries if name in (entry["id"], *(entry.get("aliases") or ()))] for name in names
        )
        roots = [{str(entry.get("root") or entry["id"]) for entry in found} for found in listed_as]
        return bool(set.intersection(*roots))


def _deserves_retry(reply: Reply, settings: Settings) -> bool:
    if reply.fault is None or not is_outage(reply) or not settings.max_retries:
        return False
    return not waited_in_full(reply.fault.kind, settings.timeout)


def _is_hidden_alias(reply: Reply, endpoint: Endpoint, asker: _Asker) -> bool:
    """Whether the server knows the unlisted name that `reply` answers. llama-server answers to any name."""
    if reply.status in (400, 404, 422):
        return False
    return reply.status != 200 or asker.ask(endpoint, _NO_MODEL).status not in (200, None)


def _is_release_of(name: str, model: str) -> bool:
    """`gpt-4o` is answered by `gpt-4o-2024-08-06`, but `qwen3-coder` is not `qwen3`."""
    stem = model.removesuffix("-latest")
    return name.startswith(stem) and _RELEASE.fullmatch(name, len(stem)) is not None


def _reasons(reply: Reply, endpoint: Endpoint, model: str, asker: _Asker) -> bool:
    if reply.fault:
        return bool(reply.reasoning_allowance)
    if has_reasoned(reply.body):
        return True
    tokens = min(endpoint.dialect.reasoning_tokens, _MAX_TOKENS_TO_SHOW_REASONING)
    if reply.reasoning_allowance or not tokens or reply.body["choices"][0].get("finish_reason") != "length":
        return False
    # Where the chat template opens `<think>`, reasoning looks like an answer until the model closes the tag.
    longer = asker.ask(
        replace(endpoint, dialect=replace(endpoint.dialect, reasons=True, reasoning_tokens=tokens)), model
    )
    _raise_for(longer, endpoint, asker.runner.name, f"a warm-up request for {model!r}")
    return not longer.fault and has_reasoned(longer.body)


def _learn(dialect: Dialect, reply: Reply, request: HttpRequest) -> Dialect:
    """The dialect only ever grows, so asking again comes to an end."""
    refused = set(dialect.refused)
    if reply.fault and reply.fault.kind == "rejected" and reply.status in (400, 422) and request.route == CHAT:
        message = reply.fault.message
        refused |= {name for name in _DROPPABLE if re.search(rf"\b{name}\b", message) and not limit_complaint(message)}
        # Not every server names the parameter that it does not know.
        if (dialect.litellm or dialect.llama_cpp) and ("cache_prompt" in message or refused == dialect.refused):
            refused.add("cache_prompt")
    return replace(
        dialect,
        litellm=dialect.litellm or any(name.startswith("x-litellm-") for name in reply.headers),
        llama_cpp=dialect.llama_cpp or reply.headers.get("server") == "llama.cpp",
        refused=frozenset(refused),
    )


def _ask(runner: RunnerClient, batch: Batch, stop: Event | None) -> Reply:
    replies = list(runner.run(batch, stop))
    if not replies:
        raise Interrupted("Interrupted before any case was sent.")
    return replies[0]


def _raise_for(reply: Reply, endpoint: Endpoint, host: str, what: str, images: bool = False) -> None:
    if reply.fault is None or not is_outage(reply):
        return
    kind, message = reply.fault.kind, reply.fault.message.rstrip(".")
    if kind == "auth":
        raise InputError(
            f"{endpoint.url} refused {'the' if endpoint.authorization else 'a missing'} key ({message}). {_KEY_REMEDY}"
        )
    if kind == "redirect" or reply.status == 404:
        raise InputError(f"{endpoint.url} did not serve {what} ({message}). Check the URL, and the model's name.")
    if kind == "quota":
        raise OutageError(f"{endpoint.url} refused {what} ({message}). Raise the key's budget, and try again.")
    if kind == "rejected" and limit_complaint(message) == "too small":
        raise InputError(f"{endpoint.url} refused {what} ({message}). Raise fleet_reasoning_tokens.")
    if kind in ("rejected", "unsupported"):
        remedy = "Choose a model that can take images" if images else "Check that the model suits this suite"
        raise InputError(f"{endpoint.url} refused {what} ({message}). {remedy}.")
    error = CannotConnect if kind == "connection" else OutageError
    raise error(f"{host} got no answer from {endpoint.url} to {what} ({message}). Check that it is up, and try again.")


def _has_images(request: HttpRequest) -> bool:
    messages = (request.json or {}).get("messages", ())
    return any(isinstance(message.get("content"), list) for message in messages)
