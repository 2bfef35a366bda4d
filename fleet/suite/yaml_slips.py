"""Valid YAML that does not say what its author typed, because part of a value is read as syntax."""

import re

from fleet.suite.params import lost_value_problem

_COMMENT = re.compile(r"([ \t]+)#([^\r\n]*)")
_WRAPPED_NUMBER = re.compile(r"[ \t]*\r?\n( +)(#[0-9][^\r\n]*)")
_THOUSANDS = re.compile(r",0[0-9]{2}\b")
_REMARK = re.compile(r"\s|$|#|TODO|FIXME|NOTE")
_UNFINISHED = re.compile(r"(?i).*\s(?:the|an?|of|does|is|with|by|to|in|on|for|and|or|use)")
_LABELS = frozenset(
    {"id", "category", "priority", "modality", "version", "language", "role", "type", "tool_choice", "case_sensitive"}
    | {"model", "judge_model", "stt_model", "vision_model", "voice", "size"}
)
"""Keys whose values are never prose."""
_ASKED = frozenset({"prompt", "system", "content", "query"})
"""Keys whose values go to the model, where nothing would show that their end is missing."""


def refuse_cut_text(source: str, end: int, value: str, key: str, indent: int) -> None:
    """Raise `ValueError` if the comment after an unquoted text looks like the rest of that text.

    `value` ends at offset `end` of `source`, and belongs to `key`, which starts in column `indent`.
    """
    if (comment := _COMMENT.match(source, end)) and _continues(value, key, *comment.groups()):
        lost = f"#{comment[2]}"
    elif value and (wrapped := _WRAPPED_NUMBER.match(source, end)) and len(wrapped[1]) > indent + 1:
        lost = wrapped[2]
    else:
        return
    raise ValueError(
        f'YAML takes "{lost.strip()[:60]}" for a comment, and would drop it. Put the whole text in quotes, '
        "or, if it is a comment, put two spaces before the # and one after it"
    )


def _continues(value: str, key: str, gap: str, comment: str) -> bool:
    if comment[:1].isdigit():  # ticket #12
        return True
    if key in _LABELS or (gap != " " and value):
        return False
    if not _REMARK.match(comment):  # Post it in #general
        return True
    words = comment.strip()
    if key in _ASKED and value and words:  # Explain # Headings
        return not value.endswith((".", "?", "!"))
    if " " not in value or value.endswith((".", "?", "!")) or not (words[:1].islower() or words[:1].isdigit()):
        return False
    # What does # mean? Count the # of rows
    return words.endswith(("?", ".")) or words.isdigit() or bool(_UNFINISHED.fullmatch(value[-8:]))


def refuse_split_number(source: str, end: int, number: int) -> None:
    """Raise `ValueError` for `[1,000]`, which is a list of two. `number` is an item that ends at offset `end`."""
    if rest := _THOUSANDS.match(source, end):
        raise ValueError(f"the comma splits {number}{rest[0]} into two items; remove it, or put the number in quotes")


def key_without_colon_problem(key: str) -> str:
    """For an entry such as `b` in `{a: 1, b}`, which YAML reads as a key whose value is null."""
    if problem := lost_value_problem(key):
        return f"this mapping {problem}"
    return f'"{key[:60]}" has no value. Inside braces a comma ends a value, so put text that holds one in quotes'
