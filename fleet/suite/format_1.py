"""How the suites that are frozen in format 1 runs were read. Nothing here may change.

Such a suite must keep its hash, its modality and its requests, or its run would look altered. A field that is not
listed here was metadata then, and stays metadata even if it now names a check.
"""

from collections.abc import Set

_COMMON = ("id", "category", "priority", "metadata")
_CHAT = (
    *_COMMON,
    *("expected_contains", "expected_all_contains", "forbidden_contains", "case_sensitive", "exact_match"),
    *("regex_match", "expected_number", "tolerance", "json_schema", "tool_call", "code", "judge"),
    *("prompt", "system", "messages", "tools", "tool_choice", "max_tokens", "temperature", "params"),
    "reference_answer",
)
CASE_FIELDS = {
    "inference": _CHAT,
    "vision": (*_CHAT, "image", "images", "reference", "max_cer"),
    "embeddings": (*_COMMON, "query", "relevant"),
    "stt": (*_COMMON, "audio", "reference", "max_wer", "language"),
    "tts": (*_COMMON, "prompt", "voice", "voices", "language", "max_wer"),
    "imagegen": (*_COMMON, "prompt", "size", "steps", "seed", "questions", "min_adherence"),
}

_LABELS = ("version", "description")
SUITE_FIELDS = {
    "inference": (*_LABELS, "judge_model"),
    "vision": (*_LABELS, "judge_model"),
    "embeddings": (*_LABELS, "corpus", "query_prefix", "document_prefix", "k", "batch_size", "skip_own_id"),
    "stt": _LABELS,
    "tts": (*_LABELS, "voices", "stt_model"),
    "imagegen": (*_LABELS, "vision_model"),
}

MERGED_DEFAULTS = ("code", "judge", "params")

_CHECK_PREFIXES = (
    *("expected_", "forbidden_", "exact_match", "regex_match"),
    *("json_schema", "tool_call", "code", "judge"),
)


def modality_of(fields: Set[str]) -> str:
    """The modality of a suite that names none, from the names of all of its fields."""
    if fields & {"corpus", "relevant"}:
        return "embeddings"
    if "audio" in fields:
        return "stt"
    if fields & {"image", "images"}:
        return "vision"
    if any(field.startswith(_CHECK_PREFIXES) for field in fields):
        return "inference"
    if fields & {"voices", "voice", "stt_model"}:
        return "tts"
    return "imagegen" if fields & {"vision_model", "questions", "size", "steps"} else "inference"
