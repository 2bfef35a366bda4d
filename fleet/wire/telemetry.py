"""Tokens, times and cost, read from an attempt's replies. What is unknown is None, never 0."""

import math
from collections.abc import Sequence
from typing import Any

from fleet.wire.chat import read_answer
from fleet.wire.reply import Reply


def telemetry(replies: Sequence[Reply]) -> dict[str, Any]:
    """Row fields for one attempt. Several replies, such as those to chunks of audio, add up."""
    each = [_read(reply) for reply in replies]
    if not each:
        return {}
    figures = each[0]
    if len(each) > 1:
        figures = {name: _sum([one[name] for one in each]) for name in figures}
    tokens, wall, first = figures["completion_tokens"], figures["wall_s"], replies[0]
    figures["ttft_s"] = first.ttft_s
    if tokens and wall:
        figures["tps"] = round(tokens / wall, 3)
    # Chunks are not tokens, and the first token's time belongs to the prompt.
    shown = (tokens or 0) - _hidden_tokens(first)
    if shown > 1 and first.ttft_s is not None and (first.last_token_s or 0) > first.ttft_s:
        figures["decode_tps"] = round((shown - 1) / ((first.last_token_s or 0) - first.ttft_s), 3)
    return figures


def request_notes(reply: Reply) -> tuple[str, ...]:
    """What the results must say about how the runner changed this reply's request."""
    notes = (allowance_note(reply.reasoning_allowance),) if reply.reasoning_allowance else ()
    if "seed" in reply.dropped:
        return (*notes, "The model refused `seed`, so its images were made without one.")
    return notes


def allowance_note(tokens: int) -> str:
    return f"The model reasons, so it was allowed up to {tokens:,} tokens for that on top of `max_tokens`."


def served_model(reply: Reply) -> str | None:
    """The model behind the alias, where the endpoint names it."""
    return reply.headers.get("x-litellm-model-name") or reported_model(reply)


def reported_model(reply: Reply) -> str | None:
    name = _table(reply.body).get("model")
    return name if name and isinstance(name, str) else None


def _read(reply: Reply) -> dict[str, Any]:
    usage = _table(_table(reply.body).get("usage"))
    # LiteLLM reports zeros when the server behind it sent no usage.
    prompt, completion = _count(usage.get("prompt_tokens")) or None, _count(usage.get("completion_tokens")) or None
    return {
        "wall_s": reply.wall_s,
        "retries": reply.retries,
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": _count(usage.get("total_tokens")) or _sum([prompt, completion]),
        "cached_tokens": _count(_table(usage.get("prompt_tokens_details")).get("cached_tokens")),
        "cost_usd": _cost(usage.get("cost") or reply.headers.get("x-litellm-response-cost")),
    }


def _hidden_tokens(reply: Reply) -> int:
    """Reasoning that is counted but not sent, as OpenAI's is. It was over before the first token came."""
    body = _table(reply.body)
    thought = _count(_table(_table(body.get("usage")).get("completion_tokens_details")).get("reasoning_tokens"))
    if not thought or reply.ttft_s is None or not body.get("choices") or read_answer(reply).reasoning:
        return 0
    return thought


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


def _cost(value: Any) -> float | None:
    """LiteLLM prices a model that it does not know at zero, which is not the same as free."""
    if value is None:
        return None
    try:
        cost = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return cost if 0 < cost < math.inf else None


def _sum(values: Sequence[Any]) -> Any:
    return None if None in values else sum(values)
