"""Checking endpoint, key and model from a host, before any case is sent. `/health` would call every model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from threading import Event

from fleet.errors import InputError, Interrupted, OutageError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.results.config import Settings
from fleet.results.journal import is_outage
from fleet.wire.endpoint import Dialect, Endpoint
from fleet.wire.jobs import Job, JobWriter
from fleet.wire.reply import Reply
from fleet.wire.requests import CHAT, HttpRequest
from fleet.wire.telemetry import reported_model, served_model

_LISTING_S = 20
_DROPPABLE = ("max_tokens", "temperature", "stream_options")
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
        return [sentence for name, sentence in sentences.items() if name in self.endpoint.dialect.refused]


def list_models(
    runner: RunnerClient, endpoint: Endpoint, settings: Settings | None = None, stop: Event | None = None
) -> list[str]:
    """The endpoint's models. The list is empty for a server that does not offer one."""
    settings = settings or Settings()
    job = {
        "key": "models",
        "kind": "http",
        "route": "models",
        "timeout": min(settings.timeout or _LISTING_S, _LISTING_S),
    }
    # Unasked, LiteLLM shows `openai/*` as the names that it knows, and a local model's is not among them.
    for asking in ({**job, "query": "return_wildcard_routes=true"}, job):
        reply = _ask(runner, Batch([asking], max_retries=settings.max_retries, endpoint=endpoint), stop)
        if reply.status not in (400, 404, 422):
            break
    if reply.status in (404, 405, 501):
        return []
    # Without its database module, LiteLLM answers a request that has no key with a bare 500.
    if reply.status == 500 and not endpoint.authorization and reply.body == "Internal Server Error":
        raise InputError(f"{endpoint.url} answered HTTP 500, as LiteLLM does when it gets no key. {_KEY_REMEDY}")
    _raise_for(reply, endpoint, runner.name, "its list of models")
    try:
        listed = [str(name) for model in reply.body["data"] for name in (model["id"], *(model.get("aliases") or ()))]
    except (AttributeError, LookupError, TypeError):
        raise InputError(f"{endpoint.url}/models is not an OpenAI-compatible list of models. Check the URL.") from None
    return list(dict.fromkeys(listed))


def choose_model(asked: str | None, listed: Sequence[str], endpoint: Endpoint) -> str:
    """The model to ask for: the one that was named, or else the endpoint's only one."""
    if asked is not None:
        return require_listed(asked, listed, endpoint)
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
    """Ask until the endpoint's dialect is known, and the model has answered in it."""
    endpoint = replace(endpoint, dialect=replace(endpoint.dialect, model_names=(), deployment=None))
    first = endpoint.dialect == Dialect()
    while True:
        writer = JobWriter(settings.stream)
        job: Job = writer.http("warm-up", request, endpoint, model)
        # Until LiteLLM has shown itself its cache and fallbacks are on, so a first fault proves nothing.
        retries = 0 if first else settings.max_retries
        batch = Batch([job], 1, settings.timeout, retries, endpoint, files=writer.files)
        reply = _ask(runner, batch, stop)
        dialect = _learn(endpoint.dialect, reply, request)
        again = first and is_outage(reply) and settings.max_retries > 0
        if dialect == endpoint.dialect and not again:
            break
        endpoint, first = replace(endpoint, dialect=dialect), False
    _raise_for(reply, endpoint, runner.name, f"a warm-up request for {model!r}", _has_images(request))
    reported = [name for name in (reply.headers.get("x-litellm-model-group"), reported_model(reply)) if name]
    if not dialect.litellm and model in listed:
        for name in reported:
            if name in listed and not name.startswith(model) and len(listed) > 1 and not dialect.llama_cpp:
                raise OutageError(f"{endpoint.url} answered with {name!r} when it was asked for {model!r}.")
    names, deployment = tuple(dict.fromkeys([model, *reported])), reply.headers.get("x-litellm-model-id")
    endpoint = replace(endpoint, dialect=replace(dialect, model_names=names, deployment=deployment))
    return ProbeResult(endpoint, served_model(reply), reply)


def _learn(dialect: Dialect, reply: Reply, request: HttpRequest) -> Dialect:
    """The dialect only ever grows, so asking again comes to an end."""
    refused = set(dialect.refused)
    if reply.fault and reply.status in (400, 422) and request.route == CHAT:
        refused |= {name for name in _DROPPABLE if re.search(rf"\b{name}\b", reply.fault.message)}
        if dialect.litellm or dialect.llama_cpp:
            refused |= (
                {"cache_prompt"} if "cache_prompt" in reply.fault.message or refused == dialect.refused else set()
            )
    return Dialect(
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
    if kind in ("rejected", "unsupported"):
        remedy = "Choose a model that can take images" if images else "Check that the model suits this suite"
        raise InputError(f"{endpoint.url} refused {what} ({message}). {remedy}.")
    error = CannotConnect if kind == "connection" else OutageError
    raise error(f"{host} got no answer from {endpoint.url} to {what} ({message}). Check that it is up, and try again.")


def _has_images(request: HttpRequest) -> bool:
    messages = (request.json or {}).get("messages", ())
    return any(isinstance(message.get("content"), list) for message in messages)
