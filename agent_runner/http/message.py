"""Telling a chat message's final answer from its reasoning. The controller grades by the same rules."""

from __future__ import annotations

import json
import re
from typing import Any

_OPENING = re.compile(r"\s*(<(?:think|thinking|thought|reasoning)>|\[THINK\])")
_HARMONY_START = re.compile(r"\s*(?:<\|start\|>assistant\s*)?<\|channel\|>")
_HARMONY_END = re.compile(r"<\|(?:end|return|call|start)\|>")
_TEMPLATE_TOKENS = 32  # What a chat template may add around an answer or a tool call.


def read_message(message: dict[str, Any]) -> tuple[str, str]:
    """(answer, reasoning) of an assistant's message."""
    content, thought = message.get("content") or "", ""
    if isinstance(content, list):
        content, thought = split_parts(content)
    answer, tagged = split_reasoning(str(content))
    return answer, str(message.get("reasoning_content") or message.get("reasoning") or "") + thought + tagged


def split_parts(parts: list[Any]) -> tuple[str, str]:
    """(text, reasoning) of content that comes as a list of parts, as Mistral's does."""
    texts, thoughts = [], []
    for part in parts:
        if isinstance(part, dict) and part.get("type") == "text":
            texts.append(str(part.get("text", "")))
        elif isinstance(part, dict) and part.get("type") == "thinking":
            thought = part.get("thinking") or ""
            thoughts.append(split_parts(thought)[0] if isinstance(thought, list) else str(thought))
    return "".join(texts), "".join(thoughts)


def split_reasoning(content: str) -> tuple[str, str]:
    """(answer, reasoning). Reasoning that is never closed leaves no answer."""
    if _HARMONY_START.match(content):
        return _split_channels(content)
    thoughts: list[str] = []
    at = 0
    while opening := _OPENING.match(content, at):
        closing = f"{opening[1][0]}/{opening[1][1:]}"
        end = content.find(closing, opening.end())
        if end < 0:
            return "", "".join([*thoughts, content[opening.end() :]])
        thoughts.append(content[opening.end() : end])
        at = end + len(closing)
    if not thoughts:
        # Some chat templates put the opening tag in the prompt, so that only the closing one is in the reply.
        before, closed, after = content.partition("</think>")
        if closed and "<think>" not in before:
            return after.strip(), before
        # A greeting, or a command's banner, may come first. A tag inside a line or a fence is only being talked about.
        lead, opened, rest = content.partition("\n<think>")
        if opened and "```" not in lead:
            answer, thought = split_reasoning(opened + rest)
            return f"{lead}\n{answer}".strip(), thought
    return content[at:].strip(), "".join(thoughts)


def _split_channels(content: str) -> tuple[str, str]:
    """gpt-oss writes in channels, of which only `final` is the answer."""
    answers: list[str] = []
    thoughts: list[str] = []
    for section in content.split("<|channel|>")[1:]:
        header, _, text = section.partition("<|message|>")
        (answers if header.strip().startswith("final") else thoughts).append(_HARMONY_END.split(text, maxsplit=1)[0])
    return "\n".join(answers).strip(), "\n".join(thoughts)


def answer_text(body: dict[str, Any]) -> str:
    """What a chat completion says apart from its reasoning: the answer, and the arguments of its tool calls."""
    message = body["choices"][0]["message"]
    arguments = [call["function"].get("arguments") or "" for call in message.get("tool_calls") or ()]
    texts = [given if isinstance(given, str) else json.dumps(given, ensure_ascii=False) for given in arguments]
    return " ".join([read_message(message)[0], *texts]).strip()


def has_reasoned(body: dict[str, Any]) -> bool:
    """Whether a chat completion shows reasoning, counts it, or spent more tokens than its text has bytes."""
    message = body["choices"][0]["message"]
    if read_message(message)[1].strip() or message.get("thinking_blocks") or message.get("reasoning_details"):
        return True
    usage = body.get("usage")
    if isinstance(usage, dict) and _count(usage.get("completion_tokens_details"), "reasoning_tokens"):
        return True
    # Gemini counts its reasoning in the total only.
    beyond_prompt = _count(usage, "prompt_tokens") and _count(usage, "total_tokens") - _count(usage, "prompt_tokens")
    spent = max(_count(usage, "completion_tokens"), beyond_prompt)
    templates = _TEMPLATE_TOKENS * (1 + len(message.get("tool_calls") or ()))
    return spent > len(answer_text(body).encode(errors="replace")) + templates


def _count(counts: Any, name: str) -> int:
    value = counts.get(name) if isinstance(counts, dict) else None
    return value if isinstance(value, int) else 0
