"""Fenced blocks and JSON inside a model's prose."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleet.checks.plain import nfc
from fleet.suite.documents import MAX_DEPTH, unique_keys
from fleet.suite.scalars import read_float

ANY_OF = "$any_of"

_OPENING = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+\{?\.?([\w+#-]*+)[^`]*+$")
_ONE_LINE = re.compile(r"```(?:(json|python|bash|powershell)\b)?(.+?)```")
_OBJECT = re.compile(r'\{\s*"')
_MAX_FALSE_STARTS = 200
_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys, parse_constant=read_float, parse_float=read_float)


class Block(NamedTuple):
    language: str
    text: str


def fenced_blocks(text: str) -> list[Block]:
    """A block that is never closed runs to the end."""
    blocks = []
    lines = iter(text.replace("\r\n", "\n").split("\n"))
    for line in lines:
        if inline := _ONE_LINE.search(line) if not line.lstrip().startswith("````") else None:
            blocks.append(Block(inline[1] or "", inline[2].strip()))
        elif opening := _opening(line):
            body = _body(lines, opening[1], _indent(line))
            blocks.append(Block(opening[2].lower(), textwrap.dedent("\n".join(body)).strip("\n")))
    return blocks


def _opening(line: str) -> re.Match[str] | None:
    if found := _OPENING.match(line.lstrip()):
        return found
    found = _OPENING.match(line, line.index("```")) if "```" in line else None
    return found if found and found[0].rstrip() == found[1] + found[2] else None  # "Here it is: ```python"


def _body(lines: Iterator[str], fence: str, indent: int) -> Iterator[str]:
    for line in lines:
        bare = line.strip()
        if bare.startswith(fence) and bare.lstrip(fence[0])[:1] in ("", " "):  # Prose may follow on the same line.
            if _indent(line) < indent + 4:  # One further in is part of the code, as in a docstring.
                return
        elif bare.endswith(fence) and bare.count(fence) == 1 and not bare.startswith("#"):
            yield line.rstrip().removesuffix(fence)
            return
        yield line


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def parse_json(text: str) -> Any:
    """Strictly: NaN, a repeated key and nesting past the limit raise `ValueError` too."""
    try:
        return _within_depth_limit(_DECODER.decode(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in the text, in order."""
    return (value for value, _, _ in located_json_objects(text))


def located_json_objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each with where it starts and ends."""
    at = false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (start := _OBJECT.search(text, at)):
        try:
            value, at = _DECODER.raw_decode(text, start.start())
            yield _within_depth_limit(value), start.start(), at
        except (ValueError, RecursionError):
            at = max(at, start.end())
            false_starts += 1


def _within_depth_limit(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _within_depth_limit(item, depth + 1)
    return value


def same_json(expected: Any, given: Any) -> bool:
    """Equality as JSON has it: 2 equals 2.0, and true is not 1. `{"$any_of": […]}` equals each of its values."""
    if isinstance(expected, dict) and expected.keys() == {ANY_OF} and isinstance(expected[ANY_OF], list):
        return any(same_json(option, given) for option in expected[ANY_OF])
    if isinstance(expected, bool) or isinstance(given, bool):
        return expected is given
    if isinstance(expected, dict) and isinstance(given, dict):
        return expected.keys() == given.keys() and all(same_json(expected[key], given[key]) for key in expected)
    if isinstance(expected, list) and isinstance(given, list):
        return len(expected) == len(given) and all(map(same_json, expected, given))
    if isinstance(expected, str) and isinstance(given, str):
        return nfc(expected) == nfc(given)
    return bool(expected == given)
