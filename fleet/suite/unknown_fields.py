"""Fields that a suite's modality does not have: which are the author's own data, and what to say about the rest.

Any other unknown field is refused. It may be a check or a setting, and the case would then pass without it.
"""

from collections.abc import Collection

from fleet.suite.params import is_known_param
from fleet.suite.spelling import near_miss

_OWN_DATA = frozenset({"name", "description", "notes", "tags", "source", "difficulty"})
_PARENT_OF = {
    **dict.fromkeys(("forbidden_arguments", "forbid_extra_arguments", "optional_arguments"), "tool_call"),
    **dict.fromkeys(("exec", "expected_stdout", "prelude", "timeout_s"), "code"),
    **dict.fromkeys(("rubric", "min_score", "max_score"), "judge"),
    **dict.fromkeys(("min_words", "max_words", "min_chars", "max_chars"), "length"),
}
"""Keys of checks, which a slip in indenting or in braces moves up a level."""
_OF_SOME_MODALITY = frozenset(
    {
        *("expected_contains", "expected_all_contains", "forbidden_contains", "exact_match", "regex_match"),
        *("answer", "expected_number", "json_schema", "tool_call", "tool_calls", "code", "judge"),
        *("image", "images", "max_cer", "audio", "max_wer", "relevant", "corpus"),
        *("questions", "size", "steps", "vision_model", "voice", "voices", "stt_model"),
    }
)
_IF_OWN = 'move it into "metadata" if it is your own data'


def is_own_data(name: str) -> bool:
    """Whether a field of this name is taken as metadata without being written under `metadata`."""
    return name in _OWN_DATA or name.startswith(("x-", "_"))


def case_field_problem(name: str, case_fields: Collection[str], suite_fields: Collection[str]) -> str:
    """Why a case cannot have this field, and what to do about it."""
    if name in suite_fields:
        return f'"{name}" belongs to the whole suite; move it beside "cases"'
    if "params" in case_fields and is_known_param(name) and name not in _OF_SOME_MODALITY:
        return f'"{name}" is a request parameter; move it into "params"'
    if _PARENT_OF.get(name) in case_fields:
        return (
            f'"{name}" belongs inside "{_PARENT_OF[name]}"; move it there, '
            "or install the package that adds a check of this name"
        )
    if name in ("assert", "asserts", "assertions"):
        return f'"{name}" is not a known field; write each check as a field of the case, such as "expected_contains"'
    return _problem(name, case_fields) or (
        f'"{name[:80]}" is not a known field; install the package that adds it if it is a check, or {_IF_OWN}'
    )


def suite_field_problem(name: str, case_fields: Collection[str], suite_fields: Collection[str]) -> str:
    """Why this field cannot stand beside `cases`, and what to do about it."""
    if name in case_fields:
        return f'"{name}" belongs to a case; move it into one, or into "defaults"'
    if "params" in case_fields and is_known_param(name):
        return f'"{name}" is a request parameter; move it into "params", inside "defaults"'
    if name == "model":
        return "a suite names no model; give --model, or set fleet_model in the inventory"
    if problem := _problem(name, suite_fields):
        return problem
    if meant := near_miss(name, case_fields):
        return f'"{name}" is not a known field; write "{meant}" in a case or in "defaults", or {_IF_OWN}'
    return f'"{name[:80]}" is not a known field of a suite; remove it, or {_IF_OWN}'


def _problem(name: str, known: Collection[str]) -> str | None:
    if name in _OF_SOME_MODALITY:
        return f'"{name}" has no meaning here; correct the suite\'s "modality", or {_IF_OWN}'
    if meant := near_miss(name, known):
        return f'"{name}" is not a known field; write "{meant}", or {_IF_OWN}'
    return None
