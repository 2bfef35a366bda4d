"""The `tool_call` check."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Field, model_validator

from fleet.checks.base import Finding, brief
from fleet.checks.markup import json_objects, parse_json
from fleet.checks.text import nfc
from fleet.suite.scalars import JsonObject, NonEmptyStr, SuiteRecord, Texts
from fleet.wire.chat import Answer, ToolCall

_NAME_KEYS = ("tool", "tool_name", "function", "name")
"""`name` comes last: beside any of the others it is an argument."""
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "params", "tool_input")
_WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls")


class ExpectedCall(SuiteRecord):
    name: NonEmptyStr
    arguments: JsonObject = Field(default_factory=dict)
    forbidden_arguments: Texts = ()
    forbid_extra_arguments: bool = False

    @model_validator(mode="after")
    def _possible(self) -> "ExpectedCall":
        if both := self.arguments.keys() & self.forbidden_arguments:
            raise ValueError(f"both expects and forbids {', '.join(sorted(both))}")
        return self


def check_tool_call(expected: ExpectedCall, answer: Answer) -> Finding:
    # Native calls are what the agent did; text beside them only talks about it.
    calls = answer.tool_calls or tuple(call for found in json_objects(answer.text) for call in _calls_in(found))
    problem = _problem(expected, calls)
    return Finding(problem is None, problem, {"tool_call_passed": problem is None, "tool_call_error": problem})


def _calls_in(value: Any) -> Iterator[ToolCall]:
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item)
    elif isinstance(value, dict):
        naming = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
        if naming is None:
            yield from _calls_in([value.get(key) for key in _WRAPPER_KEYS])
        elif not ("description" in value and "parameters" in value):  # That is the tool's definition, echoed.
            beside = {key: item for key, item in value.items() if key != naming and (key, item) != ("type", "function")}
            yield ToolCall(value[naming], next((value[key] for key in _ARGUMENT_KEYS if key in value), beside))


def _problem(expected: ExpectedCall, calls: tuple[ToolCall, ...]) -> str | None:
    if not calls:
        return "no tool call"
    named = [call for call in calls if call.name == expected.name]
    if not named:
        return f"wrong tool: called {brief(', '.join(call.name for call in calls))}, not {expected.name}"
    problems = []
    for call in named:
        try:
            arguments = _arguments(call)
        except ValueError as error:
            problems.append(f"malformed arguments: {brief(str(error))}")
            continue
        if forbidden := arguments.keys() & expected.forbidden_arguments:
            return f"forbidden argument: {', '.join(sorted(forbidden))}"  # A clean call beside it undoes nothing.
        problems.append(_difference(expected, arguments))
    return problems[0] if all(problems) else None


def _arguments(call: ToolCall) -> dict[str, Any]:
    given = {} if call.arguments is None else call.arguments
    parsed = parse_json(given.strip() or "{}") if isinstance(given, str) else given
    if not isinstance(parsed, dict):
        raise ValueError("they are not a JSON object")
    return parsed


def _difference(expected: ExpectedCall, arguments: dict[str, Any]) -> str:
    for name, value in expected.arguments.items():
        if name not in arguments:
            return f"missing argument: {name}"
        if not same_json(value, arguments[name]):
            return f"wrong argument: {name} is {brief(json.dumps(arguments[name]))}, not {brief(json.dumps(value))}"
    if expected.forbid_extra_arguments and (extra := arguments.keys() - expected.arguments.keys()):
        return f"extra argument: {brief(json.dumps(sorted(extra))[1:-1])}"
    return ""


def same_json(a: Any, b: Any) -> bool:
    """Equality as JSON has it: 2 equals 2.0, and true is not 1."""
    if isinstance(a, bool) or isinstance(b, bool):
        return a is b
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    if isinstance(a, str) and isinstance(b, str):
        return nfc(a) == nfc(b)
    return bool(a == b)
