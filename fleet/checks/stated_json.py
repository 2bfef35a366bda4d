"""The JSON objects in a reply, and whether the words around each one stand by it."""

import re
from collections.abc import Iterator
from typing import Any

from fleet.checks.afterthoughts import hedged_length, retracted_length
from fleet.checks.markup import located_json_objects
from fleet.checks.plain import plain
from fleet.checks.prose import TextSpan, follows_or, is_denied, is_doubted, is_followed_by_or

_OBJECT = "\x01"
"""Stands for an object, so that the words inside it are not read as the reply's own."""
_WRAPPING = re.compile(r"\n?```(?:json\w*)?|</?tool_call>|[\[\]\u200b]")
_GROUP = re.compile(r"\x01(?:[\s,]*+\x01)*+")
_VERB_BEFORE = re.compile(r"\b(?:(be)|call|run|use|send|invoke|execute)(?: this| the following)?:?\s++(?=\x01)", re.I)


def objects_with_doubt(text: str) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each outermost object, and whether the reply hedges, denies or retracts it. A list is judged as a whole."""
    objects, pieces, at = [], [], 0
    for value, start, end in located_json_objects(text):
        objects.append(value)
        pieces.append(text[at:start])
        at = end
    prose = _OBJECT.join(piece.replace(_OBJECT, "") for piece in (*pieces, text[at:]))
    # "Do not call X" and "It might be:\nX" become "Do not to X" and "It might be X", which the rules for prose know.
    prose = _VERB_BEFORE.sub(lambda verb: f"{verb[1] or 'to'} ", plain(_WRAPPING.sub("", prose)))
    withdrawn = max(retracted_length(prose), hedged_length(prose))
    remaining = iter(objects)
    for group in _GROUP.finditer(prose):
        span = TextSpan(*group.span())
        tests = (is_denied, is_doubted, follows_or, is_followed_by_or)
        doubted = span.start < withdrawn or any(test(prose, span) for test in tests)
        for _ in range(group[0].count(_OBJECT)):
            yield next(remaining), doubted
