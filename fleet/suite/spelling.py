"""Finding the known field that an unknown name was probably meant to be."""

import re
from collections.abc import Collection

# What other tools call our fields, and what people guess.
_OTHER_NAMES = {
    "system": ("system_prompt",),
    "prompt": ("question", "input"),
    "answer": ("expected", "expected_answer", "expected_output", "target", "ideal"),
    "regex_match": ("regex", "expected_regex", "pattern"),
    "expected_contains": ("contains", "expected_any_contains", "expected_contains_any"),
    "expected_all_contains": ("expected_contains_all", "expected_all", "must_contain", "must_include"),
    "forbidden_contains": (
        *("not_contains", "expected_not_contains", "forbidden"),
        *("must_not_contain", "must_not_include", "should_not_contain"),
    ),
    "exact_match": ("expected_exact", "equals"),
    "tool_call": ("expected_tool_call",),
    "code": ("code_validation",),
    "max_tokens": ("max_completion_tokens", "max_new_tokens"),
    "image": ("image_path", "image_url"),
    "cases": ("tests",),
}
_OUR_NAME = {other: ours for ours, others in _OTHER_NAMES.items() for other in others}


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known field that `name` was probably meant to be."""
    from rapidfuzz.distance import OSA

    if _OUR_NAME.get(name) in known:
        return _OUR_NAME[name]
    bare = _letters(name)
    for distance, field in sorted((OSA.distance(bare, _letters(field)), field) for field in known):
        # A short name is one letter away from ordinary words, as `code` is from `node` and `mode`.
        allowed = 2 if len(field) > 8 else 1 if len(field) > 4 else 0
        if distance <= allowed or bare == f"{field}s" or sorted(bare) == sorted(_letters(field)):
            return field
    return None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
