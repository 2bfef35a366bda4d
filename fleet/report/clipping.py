"""Keeps one runaway answer from swelling a report."""

from typing import Any

LONGEST_TEXT = 20_000


def clip(text: str, limit: int = LONGEST_TEXT) -> str:
    """Both ends are kept, since a final answer comes last."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def clipped(value: Any) -> Any:
    """A JSON value with each of its long strings clipped."""
    if isinstance(value, str):
        return clip(value)
    if isinstance(value, dict):
        return {key: clipped(item) for key, item in value.items()}
    return [clipped(item) for item in value] if isinstance(value, list) else value
