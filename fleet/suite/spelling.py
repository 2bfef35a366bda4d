"""Telling a misspelt field, which would silently drop a check, from a field of the user's own."""

import re
from collections.abc import Collection

_OTHER_NAMES = {
    "system_prompt": "system",
    "regex": "regex_match",
    "expected_regex": "regex_match",
    "contains": "expected_contains",
    "expected_any_contains": "expected_contains",
    "expected_contains_any": "expected_contains",
    "expected_contains_all": "expected_all_contains",
    "expected_all": "expected_all_contains",
    "not_contains": "forbidden_contains",
    "expected_not_contains": "forbidden_contains",
    "forbidden": "forbidden_contains",
    "expected_exact": "exact_match",
    "expected_tool_call": "tool_call",
    "code_validation": "code",
    "max_completion_tokens": "max_tokens",
    "max_new_tokens": "max_tokens",
    "image_path": "image",
    "image_url": "image",
    "tests": "cases",
}
HOME_OF = {
    **dict.fromkeys(("forbidden_arguments", "forbid_extra_arguments"), "tool_call"),
    **dict.fromkeys(("exec", "expected_stdout"), "code"),
    **dict.fromkeys(("rubric", "min_score"), "judge"),
}
"""The keys of checks that a slip in indenting or in braces would turn into metadata."""


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known field that `name` was probably meant to be."""
    from rapidfuzz.distance import OSA

    if _OTHER_NAMES.get(name) in known:
        return _OTHER_NAMES[name]
    bare = _letters(name)
    for distance, field in sorted((OSA.distance(bare, _letters(field)), field) for field in known):
        # One letter away from a short name lie ordinary words: `node`, `mode`, `uid`.
        allowed = 2 if len(field) > 8 else 1 if len(field) > 4 else 0
        if distance <= allowed or bare == f"{field}s" or sorted(bare) == sorted(_letters(field)):
            return field
    return None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
