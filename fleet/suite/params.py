"""Reading request parameters, whether they come from a suite, an inventory or the command line.

A server ignores or rejects `"0.2"` where it wants 0.2, and YAML turns several slips into valid but wrong values. Each
parameter is therefore read as the type that its name calls for, or refused.
"""

import difflib
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from fleet.suite.scalars import AmbiguousScalar, FloatLiteral, as_text

_SET_BY_FLEET = ("model", "messages", "stream", "stream_options")
_WHOLE_NUMBER = re.compile(
    r"n|seed|top_k|top_logprobs|best_of|dimensions|steps|mirostat|num_\w+|n_(?:predict|keep|probs)"
    r"|\w+_(?:last_n|budget|steps)|(?:max|min|budget)_(?:\w+_)?tokens"
)
_NUMBER = re.compile(r"temperature|speed|top_a|tfs_z|mirostat_(?:tau|eta)|\w+_(?:p|penalty|scale|probability)")
_SWITCHES = ("parallel_tool_calls", "enable_thinking", "ignore_eos", "cache_prompt", "echo", "store", "do_sample")
_TEXTS = ("stop", "user", "voice", "language", "prompt", "reasoning_effort", "query_prefix", "document_prefix")
_GROUPS = ("extra_body", "options", "chat_template_kwargs", "reasoning", "thinking")
"""Parameters that hold further parameters. Any other object, such as a JSON schema, is sent as it is."""
_OTHER_COMMON = (
    *("stop", "response_format", "logit_bias", "logprobs", "reasoning_effort"),
    *("parallel_tool_calls", "chat_template_kwargs", "extra_body"),
)
_OFTEN_MISSPELT = ("temperature", "top_p", "max_tokens", "presence_penalty", "frequency_penalty", "reasoning_effort")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_SMALL_NUMBER = re.compile(r"-?[0-9]{1,30}[eE]-[0-9]{1,2}")
_NAME = re.compile(r"[^\W\d][\w.-]*")
_NAME_AND_VALUE = re.compile(r"([\w.-]+)\s*[:=]\s*(.+)")


def read_params(value: Any) -> dict[str, Any]:
    """The parameters in a mapping, or in JSON text. A value of None stays, since it removes a parameter.

    Raises `ValueError`, with a message that follows the name of the setting, as in `fleet_params {error}.`
    """
    if isinstance(value, str):  # An INI inventory leaves JSON's `true` and `null` as text.
        value = _json_or_text(value)
    if not isinstance(value, Mapping | None):
        raise ValueError("must be a mapping, such as {temperature: 0.2}")
    if taken := [name for name in value or () if name in _SET_BY_FLEET]:
        raise ValueError(f"cannot set {taken[0]}: fleet sets it")
    return _read_group(value or {})


def read_param_option(option: str) -> dict[str, Any]:
    """The one parameter in `NAME=VALUE`, where the value is JSON or plain text. Raises as `read_params` does."""
    name, equals, text = option.partition("=")
    if not equals or not text:
        raise ValueError(f"must be NAME=VALUE, such as temperature=0.2; it is {option}")
    value = _json_or_text(text)
    if value is text and text.lstrip().startswith(("{", "[")):
        raise ValueError(f"has {option}, whose value is not valid JSON; put names and text in double quotes")
    return read_params({name.strip(): value})


def is_known_param(name: str) -> bool:
    """Whether servers commonly take a request parameter of this name."""
    return bool(_WHOLE_NUMBER.fullmatch(name) or _NUMBER.fullmatch(name)) or name in _OTHER_COMMON


def lost_value_problem(name: str) -> str | None:
    """Explains a name that YAML read without a value, as in `{temperature:0.7}`, or the 2 in `{temperature: 0,2}`."""
    if joined := _NAME_AND_VALUE.fullmatch(name):
        return f"has {name}, which is read as one name; write {joined[1]}: {joined[2]}, with the space"
    if _DECIMAL.fullmatch(name):
        return f"has a number that a comma splits before {name}; write numbers like 0.2 and 1000"
    return None


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _read_group(params: Mapping[Any, Any]) -> dict[str, Any]:
    for name, value in params.items():
        _refuse_lost_value(name, value)
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ValueError(f'has "{name}", which is not the name of a parameter')
        letters = re.sub(r"[-_]", "", name.lower())
        for meant in _OFTEN_MISSPELT:
            if name != meant and difflib.get_close_matches(letters, [meant.replace("_", "")], cutoff=0.9):
                raise ValueError(f"has {name}, which a server would ignore; write {meant}")
    return {str(name): _read_value(name, value) for name, value in params.items()}


def _refuse_lost_value(name: Any, value: Any) -> None:
    if value is None and (problem := lost_value_problem(str(name))):
        raise ValueError(problem)


def _read_value(name: str, value: Any) -> Any:
    if value is None:
        return None
    if _WHOLE_NUMBER.fullmatch(name) or _NUMBER.fullmatch(name):
        return _read_number(name, value)
    if name in _SWITCHES:
        if (switch := _TRUTH.get(str(value).strip().lower())) is None:
            raise ValueError(f"has {name}: {value}, which must be true or false")
        return switch
    if name in _TEXTS and not isinstance(value, Mapping):
        return [_read_text(name, item) for item in value] if isinstance(value, list) else _read_text(name, value)
    if name in _GROUPS and isinstance(value, Mapping):
        return _read_group(value)
    if isinstance(value, str) and _SMALL_NUMBER.fullmatch(value):
        return float(value)  # Ansible's YAML takes 1e-1 for text.
    return _read_json(name, value)


def _read_number(name: str, value: Any) -> int | float:
    text = value.text if isinstance(value, FloatLiteral) else str(value).strip()
    if not (_DECIMAL.fullmatch(text) or (type(value) is float and math.isfinite(value))):
        raise ValueError(f"has {name}: {text[:80]}, which is not a number; write numbers like 0.2 and 1000")
    if text.lstrip("+-").isdigit():
        return int(text)
    if not _WHOLE_NUMBER.fullmatch(name):
        return float(text)
    # In much of the world 1.000 is a thousand.
    if not float(text).is_integer() or text.endswith(".000"):
        raise ValueError(f"has {name}: {text}, which must be a whole number, such as 1000")
    return int(float(text))


def _read_text(name: str, value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"has {name}, which must be text but was read as {str(value).lower()}; put it in quotes")
    return as_text(_read_json(name, value))


def _read_json(name: str, value: Any) -> Any:
    """A value whose type fleet does not know. It must be one that JSON can carry."""
    if isinstance(value, AmbiguousScalar):
        raise ValueError(
            f"has {name}: {value} could be text or not; put it in quotes, or write true, false or a plain number"
        )
    if isinstance(value, Mapping):
        for key, item in value.items():
            _refuse_lost_value(key, item)
        return {str(key): _read_json(name, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_read_json(name, item) for item in value]
    if not isinstance(value, str | int | float | None) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"has {name}: {value}, which JSON cannot carry; put it in quotes if it is text")
    return value
