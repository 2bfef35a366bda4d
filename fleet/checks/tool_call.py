"""The `tool_call` and `tool_calls` checks."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fleet.checks.base import Check, CheckContext, Finding, brief
from fleet.checks.markup import ANY_OF, json_objects, parse_json, same_json
from fleet.suite.assets import is_format_1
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
    optional_arguments: Texts = ()
    """These may be left out. One that is given must have its value in `arguments`, if it has one there."""

    @field_validator("arguments")
    @classmethod
    def _valid_alternatives(cls, arguments: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if not is_format_1(info):
            _validate_any_of(list(arguments.values()))
            if ANY_OF in arguments:
                raise ValueError(f'has "{ANY_OF}" as an argument\'s name; make it the value of one argument')
        return arguments

    @model_validator(mode="after")
    def _possible(self) -> "ExpectedCall":
        if both := {*self.arguments, *self.optional_arguments}.intersection(self.forbidden_arguments):
            raise ValueError(f"both expects and forbids {', '.join(sorted(both))}")
        return self


def _validate_any_of(value: Any) -> None:
    offers = isinstance(value, dict) and ANY_OF in value
    if offers and (len(value) > 1 or not isinstance(value[ANY_OF], list) or not value[ANY_OF]):
        raise ValueError(f'needs "{ANY_OF}" alone in its object, with a list of values: {{"{ANY_OF}": [1, 2]}}')
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _validate_any_of(item)


class _Mismatch(NamedTuple):
    detail: str
    malformed: bool = False


_DOUBTED = _Mismatch("no tool call: the text hedges or denies the one that it holds")


class OneToolCall(Check):
    """One of the reply's calls is the expected one."""

    def evaluate(self, value: ExpectedCall, answer: Answer) -> Finding:
        calls = answer.tool_calls or tuple(call for call, _ in _calls_in(list(json_objects(answer.text))))
        named = [call for call in calls if call.name == value.name]
        mismatches = [_mismatch(value, call) for call in named]
        # A forbidden argument fails the case even if another call is right.
        if forbidden := next((m for m in mismatches if m and m.detail.startswith("forbidden")), None):
            return _finding(forbidden)
        if not named:
            return _finding(_not_called(value, calls, answer.text))
        if all(mismatches):
            return _finding(mismatches[0])
        doubted = _doubted_calls(answer)
        right = [call for call, mismatch in zip(named, mismatches, strict=True) if not mismatch]
        return _finding(_DOUBTED if len(right) <= sum(not _mismatch(value, call) for call in doubted) else None)


class AllToolCalls(Check):
    """The reply's calls are exactly the expected ones."""

    def evaluate_in_context(self, value: Sequence[ExpectedCall], answer: Answer, context: CheckContext) -> Finding:
        known = {*context.tool_names, *(expected.name for expected in value)}
        # {"name": "Ada"} in the text is data, unless Ada is a tool.
        calls = answer.tool_calls or tuple(
            call for call, explicit in _calls_in(list(json_objects(answer.text))) if explicit or call.name in known
        )
        fits = [[index for index, call in enumerate(calls) if not _mismatch(expected, call)] for expected in value]
        paired = _pair(fits)
        spare = [call for index, call in enumerate(calls) if index not in paired]
        if unmet := [expected for index, expected in enumerate(value) if index not in paired.values()]:
            similar = next((call for call in spare if call.name == unmet[0].name), None)
            if similar is None and calls and not spare:
                return _finding(_Mismatch(f"missing call: {unmet[0].name} {brief(json.dumps(unmet[0].arguments))}"))
            return _finding(_mismatch(unmet[0], similar) if similar else _not_called(unmet[0], spare, answer.text))
        if spare:
            return _finding(_Mismatch(f"extra call: {_names(spare)}"))
        if context.ordered and any(index not in fitting for index, fitting in enumerate(fits)):
            return _finding(_Mismatch(f"wrong order: called {_names(calls)}"))
        return _finding(_DOUBTED if calls and any(call.name in known for call in _doubted_calls(answer)) else None)


def _doubted_calls(answer: Answer) -> list[ToolCall]:
    """The calls in the reply's text that it hedges, denies or retracts. A native call is made, whatever is said."""
    if answer.tool_calls:
        return []
    from fleet.checks.stated_json import objects_with_doubt

    return [call for call, _ in _calls_in([value for value, doubted in objects_with_doubt(answer.text) if doubted])]


def _pair(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """Give as many expected calls as possible a call of their own, by augmenting paths (Kuhn's algorithm).

    `fits[i]` lists the calls that satisfy expected call `i`. The result maps a call to its expected call.
    """
    paired: dict[int, int] = {}

    def assign(expected: int, tried: set[int]) -> bool:
        for call in sorted(fits[expected], key=paired.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in paired or assign(paired[call], tried):
                    paired[call] = expected
                    return True
        return False

    for expected in range(len(fits)):
        assign(expected, set())
    return paired


def _finding(mismatch: _Mismatch | None) -> Finding:
    detail, malformed = mismatch or (None, False)
    return Finding(not mismatch, detail, {"tool_call_passed": not mismatch, "tool_call_error": detail}, malformed)


def _names(calls: Sequence[ToolCall]) -> str:
    return brief(", ".join(call.name for call in calls))


def _calls_in(value: Any) -> Iterator[tuple[ToolCall, bool]]:
    """The calls in JSON from the reply's text, each with whether it has more than a `name` to show that it is one."""
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item)
    elif isinstance(value, dict):
        naming = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
        if naming is None:
            yield from _calls_in([value.get(key) for key in _WRAPPER_KEYS])
        elif not ("description" in value and "parameters" in value):  # That is the tool's definition, echoed.
            beside = {key: item for key, item in value.items() if key != naming and (key, item) != ("type", "function")}
            nested = [value[key] for key in _ARGUMENT_KEYS if key in value]
            yield ToolCall(value[naming], nested[0] if nested else beside), bool(nested) or naming != "name"


def _not_called(expected: ExpectedCall, calls: Sequence[ToolCall], text: str) -> _Mismatch:
    if calls:
        return _Mismatch(f"wrong tool: called {_names(calls)}, not {expected.name}")
    name = re.escape(expected.name)
    if re.search(rf"""\b{name}\(|(?:name|tool|function)["']?\s?[:=]\s?["']?{name}\b""", text):
        return _Mismatch("no tool call: the text holds one that is not valid JSON", malformed=True)
    return _Mismatch("no tool call")


def _mismatch(expected: ExpectedCall, call: ToolCall) -> _Mismatch | None:
    if call.name != expected.name:
        return _not_called(expected, [call], "")
    try:
        arguments = _arguments(call)
    except ValueError as error:
        return _Mismatch(f"malformed arguments: {brief(str(error))}", malformed=True)
    if forbidden := arguments.keys() & expected.forbidden_arguments:
        return _Mismatch(f"forbidden argument: {', '.join(sorted(forbidden))}")
    for name, value in expected.arguments.items():
        if name not in arguments:
            if name not in expected.optional_arguments:
                return _Mismatch(f"missing argument: {name}")
        elif not same_json(value, arguments[name]):
            given = brief(json.dumps(arguments[name]))
            return _Mismatch(f"wrong argument: {name} is {given}, not {brief(json.dumps(value))}")
    extra = arguments.keys() - {*expected.arguments, *expected.optional_arguments}
    if extra and expected.forbid_extra_arguments:
        return _Mismatch(f"extra argument: {brief(json.dumps(sorted(extra))[1:-1])}")
    return None


def _arguments(call: ToolCall) -> dict[str, Any]:
    given = {} if call.arguments is None else call.arguments
    parsed = parse_json(given.strip() or "{}") if isinstance(given, str) else given
    if not isinstance(parsed, dict):
        raise ValueError("they are not a JSON object")
    return parsed
