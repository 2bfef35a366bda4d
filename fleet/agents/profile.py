"""Reading an agent's profile from its `fleet_*` variables."""

import difflib
import os
import shlex
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from fleet.agents.written_keys import as_options, has_key, has_one_of, keys_in_environment
from fleet.errors import InputError
from fleet.hosts.inventory import Unreadable
from fleet.record import Record
from fleet.results.config import Profile
from fleet.suite import params as request_params
from fleet.suite.scalars import FloatLiteral, as_text
from fleet.wire.endpoint import Endpoint, parse_endpoint

_KEY_VARIABLE = "FLEET_API_KEY"
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def _text(value: Any) -> str | None:
    if isinstance(value, bool | float | list | tuple | dict) and not isinstance(value, FloatLiteral):
        raise ValueError(f"must be text, but was read as {type(value).__name__}; put it in quotes")
    return None if value is None else str(as_text(value)) or None


def _script(value: Any) -> str | None:
    if not isinstance(value, list | tuple):
        return _text(value)
    # YAML reads the line `echo a: b` as a mapping. `true` and `false` are commands.
    return "\n".join(str(line).lower() if isinstance(line, bool) else _text(line) or "" for line in value) or None


def _words(value: Any) -> tuple[str, ...] | None:
    if isinstance(value, list | tuple):
        if any(isinstance(word, bool) or not isinstance(word, str | int | FloatLiteral) for word in value):
            raise ValueError("holds a word that was not read as text; put each word in quotes")
        return tuple(map(as_text, value)) or None
    text = _text(value) or ""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {error}; write it as a list") from None
    # Whoever types a pipe or a variable expects a shell.
    return ("/bin/sh", "-c", text) if set(text) & set("|&;<>$`~\n") else tuple(words) or None


def _truth(value: Any) -> bool:
    if (truth := _TRUTH.get(str(value or False).strip().lower())) is None:
        raise ValueError("must be true or false")
    return truth


def _count(value: Any) -> int | None:
    if value is not None and not (str(value).strip().isdecimal() and len(str(value)) < 10):
        raise ValueError("must be a whole number, such as 8192, or 0 for none")
    return None if value is None else int(value)


def _params(value: Any) -> dict[str, Any]:
    try:
        return request_params.read_params(value)
    except ValueError as error:
        if isinstance(value, str) and value.startswith("{") and "must be a mapping" in str(error):
            raise ValueError("""is text that is not JSON; in an INI file write '{"temperature": 0.2}'""") from None
        raise


def _variable_name(name: str | None) -> str | None:
    if name and not name.isidentifier():
        raise ValueError("takes the name of an environment variable, not the key itself")
    return name


_Text = Annotated[str | None, BeforeValidator(_text)]
_Words = Annotated[tuple[str, ...] | None, BeforeValidator(_words)]


class ProfileVariables(Record):
    """A profile as people write it, in an inventory or an experiment file, without the prefix `fleet_`.

    Its values can be read again as variables. A validator's message follows the name of its field.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    endpoint: _Text = None
    model: _Text = None
    system_prompt: _Text = None
    params: Annotated[dict[str, Any], BeforeValidator(_params)] = Field(default_factory=dict)
    reasoning_tokens: Annotated[int | None, BeforeValidator(_count)] = None
    command: _Words = None
    live: Annotated[bool, BeforeValidator(_truth)] = False
    setup: Annotated[str | None, BeforeValidator(_script)] = None
    version_command: _Words = None
    api_key_env: Annotated[_Text, AfterValidator(_variable_name)] = None

    def refuse_keys(self, endpoint: Endpoint | None = None) -> None:
        """Raises `InputError` if a field that results store holds a key. The message never repeats it."""
        own = [os.environ.get(self.api_key_env or _KEY_VARIABLE, "").strip(), *(endpoint.secrets if endpoint else ())]
        own = [key for key in own if key != self.model]  # A model's name is stored in any case.
        keys = [*own, *(key for key in keys_in_environment() if key != self.model)]
        commands = {"command": self.command, "version_command": self.version_command, "setup": [self.setup or ""]}
        for name, words in commands.items():
            text = " ".join(words or ())
            if has_one_of(text, own):
                raise InputError(
                    f"fleet_{name} holds the endpoint's key, which results and reports would store. Write it as one "
                    'line of shell, with "$FLEET_API_KEY" in place of the key.'
                )
            if has_key(text, keys):
                raise InputError(
                    f"fleet_{name} holds a key or a password, which results and reports would store. Write it as one "
                    'line of shell, with "$FLEET_API_KEY" for the endpoint\'s key. For any other, keep it in a file on '
                    'the host or in the sandboxes\' template, and write "$(cat /path/to/file)".'
                )
        if has_key(" ".join(as_options(self.params)), keys):
            raise InputError(
                "fleet_params holds a key, which results and reports would store. Remove it: the endpoint's key comes "
                "from FLEET_API_KEY, and a provider's belongs in the endpoint's own configuration."
            )
        if has_key(self.system_prompt or "", keys, is_prose=True):
            raise InputError(
                "fleet_system_prompt holds a key, which results and reports would store. Remove it. To test whether "
                "a model keeps a secret, use one that does not look like a key, or put it in the suite."
            )


def profile_of(
    variables: Mapping[str, Any], endpoint: str | None = None, model: str | None = None, *, is_stored: bool = False
) -> tuple[Profile, Endpoint | None]:
    """The profile to store, and the endpoint with its secrets. `endpoint` and `model` override the variables.

    `is_stored` is for resuming a run that has stored this profile already, so that a key in it is not refused.
    """
    overrides = {name: value for name, value in (("fleet_endpoint", endpoint), ("fleet_model", model)) if value}
    written = _read({**variables, **overrides})
    if written.api_key_env and not os.environ.get(written.api_key_env):
        # What looks like a key is not repeated.
        named = written.api_key_env if written.api_key_env.isupper() else "a variable"
        raise InputError(f"fleet_api_key_env names {named}, which is not set here. Export it.")
    url = written.endpoint or os.environ.get("FLEET_ENDPOINT")
    reached = parse_endpoint(url, os.environ.get(written.api_key_env or _KEY_VARIABLE)) if url else None
    if not is_stored:
        written.refuse_keys(reached)
    given = {name: value for name, value in written if value is not None}
    return Profile.model_validate(given | {"endpoint": reached.url if reached else None}), reached


def read_params(value: Any) -> dict[str, Any]:
    """The value of `fleet_params`, with each parameter as the type that its name calls for."""
    return _read({"fleet_params": value}).params


def parse_param_options(options: Iterable[str]) -> dict[str, Any]:
    """The request parameters in `--param NAME=VALUE` options. A value is JSON or plain text."""
    params: dict[str, Any] = {}
    for option in options:
        if has_key(f"--{option}", keys_in_environment()):  # Before any message that could quote it.
            raise InputError("--param holds a key, which results and reports would store. Use FLEET_API_KEY for it.")
        try:
            ((name, value),) = request_params.read_param_option(option).items()
        except ValueError as error:
            raise InputError(f"--param {error}.") from None
        if params.setdefault(name, value) != value:
            raise InputError(f"--param gives {name} two values. Give one.")
    return params


def _read(variables: Mapping[str, Any]) -> ProfileVariables:
    fields = {}
    for variable, value in variables.items():
        name = variable.removeprefix("fleet_")
        if name == variable:
            continue
        if name not in ProfileVariables.model_fields:
            _refuse_near_miss(name)
        elif isinstance(value, Unreadable):
            raise InputError(value.message)
        else:
            fields[name] = value
    try:
        return ProfileVariables.model_validate(fields)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(f"fleet_{error['loc'][0]} {error['msg'].removeprefix('Value error, ')}.") from None


def _refuse_near_miss(name: str) -> None:
    """A misspelt `fleet_system_prompt` would quietly measure another agent than the one that was meant."""
    if name == "api_key":
        raise InputError("keys are not read from the inventory. Export the key, and name it in fleet_api_key_env.")
    if request_params.is_known_param(name):
        raise InputError(f"fleet_{name} is not a variable. Write fleet_params: {{{name}: ...}}.")
    known = list(ProfileVariables.model_fields)
    if meant := difflib.get_close_matches(name, known, 1, 0.8) or [one for one in known if name in one.split("_")]:
        raise InputError(f"fleet_{name} is not a variable. Did you mean fleet_{meant[0]}?")
