"""Reading an agent's profile from its `fleet_*` variables."""

import difflib
import json
import os
import shlex
from collections.abc import Mapping
from typing import Any

from fleet.errors import InputError
from fleet.results.config import Profile
from fleet.wire.endpoint import Endpoint, parse_endpoint

_PROFILE = (
    "endpoint",
    "model",
    "system_prompt",
    "params",
    "command",
    "live",
    "setup",
    "version_command",
    "api_key_env",
)
_RESERVED_PARAMS = ("model", "messages", "stream", "stream_options")
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def profile_of(
    variables: Mapping[str, Any], endpoint: str | None = None, model: str | None = None
) -> tuple[Profile, Endpoint | None]:
    _refuse_near_misses(variables)
    key_variable = _text(variables, "fleet_api_key_env")
    if key_variable and not key_variable.isidentifier():
        raise InputError("fleet_api_key_env takes the name of an environment variable, not the key itself.")
    if key_variable and not os.environ.get(key_variable):
        named = key_variable if key_variable.isupper() else "a variable"  # What looks like a key is not repeated.
        raise InputError(f"fleet_api_key_env names {named}, which is not set here. Export it.")
    key_variable = key_variable or "FLEET_API_KEY"
    url = endpoint or _text(variables, "fleet_endpoint") or os.environ.get("FLEET_ENDPOINT")
    reached = parse_endpoint(url, os.environ.get(key_variable)) if url else None
    setup = variables.get("fleet_setup")
    profile = Profile(
        endpoint=reached.url if reached else None,
        model=model or _text(variables, "fleet_model"),
        system_prompt=_text(variables, "fleet_system_prompt"),
        params=read_params(variables.get("fleet_params")),
        command=_words(variables, "fleet_command"),
        live=_truth(variables, "fleet_live"),
        setup="\n".join(map(str, setup)) if isinstance(setup, list) else _text(variables, "fleet_setup"),
        version_command=_words(variables, "fleet_version_command"),
        api_key_env=key_variable,
    )
    return profile, reached


def _refuse_near_misses(variables: Mapping[str, Any]) -> None:
    """A misspelt `fleet_system_prompt` would quietly measure another agent than the one that was meant."""
    for name in variables:
        word = name.removeprefix("fleet_")
        if word == "api_key":
            raise InputError("keys are not read from the inventory. Export the key, and name it in fleet_api_key_env.")
        if word in ("temperature", "max_tokens", "top_p", "seed"):
            raise InputError(f"{name} is not a variable. Write fleet_params: {{{word}: ...}}.")
        if word == name or word in _PROFILE:
            continue
        if meant := difflib.get_close_matches(word, _PROFILE, 1, 0.8) or [p for p in _PROFILE if word in p.split("_")]:
            raise InputError(f"{name} is not a variable. Did you mean fleet_{meant[0]}?")


def _text(variables: Mapping[str, Any], name: str) -> str | None:
    value = variables.get(name)
    if isinstance(value, bool | float | list | dict):
        raise InputError(f"{name} must be text, but was read as {type(value).__name__}. Put it in quotes.")
    return None if value is None or value == "" else str(value)


def _words(variables: Mapping[str, Any], name: str) -> tuple[str, ...] | None:
    value = variables.get(name)
    if isinstance(value, list):
        if any(type(word) not in (str, int) for word in value):
            raise InputError(f"{name} holds a word that was not read as text. Put each word in quotes.")
        return tuple(map(str, value)) or None
    text = _text(variables, name) or ""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{name} cannot be split into words: {error}. Write it as a list.") from None
    # Whoever types a pipe or a variable expects a shell.
    return ("/bin/sh", "-c", text) if set(text) & set("|&;<>$`~\n") else tuple(words) or None


def _truth(variables: Mapping[str, Any], name: str) -> bool:
    value = str(variables.get(name) or False).strip().lower()
    if value not in _TRUTH:
        raise InputError(f"{name} must be true or false.")
    return _TRUTH[value]


def read_params(value: Any) -> dict[str, Any]:
    if isinstance(value, str):  # An INI inventory leaves JSON's `true` and `null` as text.
        try:
            value = json.loads(value)
        except ValueError:
            value = [value]
    if not isinstance(value, dict | None):
        raise InputError("fleet_params must be a mapping, such as {temperature: 0.2}.")
    if taken := [name for name in value or () if name in _RESERVED_PARAMS]:
        raise InputError(f"fleet_params cannot set {taken[0]}: fleet sets it.")
    return value or {}
