"""Reading a chat reply: the final answer apart from reasoning, tool calls and usage."""

import re
from dataclasses import dataclass
from typing import Any

from fleet.wire.reply import Reply

_OPENING = re.compile(r"\s*(<(?:think|thinking|thought|reasoning)>|\[THINK\])")


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    """As sent: a string that should hold JSON, or an object."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    """The final answer, trimmed."""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None


def read_answer(reply: Reply) -> Answer:
    """The answer in a chat reply or a command's output, which `agent_runner.http.outcome` has found sound."""
    if reply.stdout is not None:
        return Answer(*split_reasoning(reply.stdout))
    choice = reply.body["choices"][0]
    message = choice["message"]
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(str(p.get("text", "")) for p in content if isinstance(p, dict) and p.get("type") == "text")
    text, thought = split_reasoning(str(content))
    functions = (call["function"] for call in message.get("tool_calls") or ())
    calls = tuple(ToolCall(str(f.get("name") or ""), f.get("arguments")) for f in functions)
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "") + thought
    finish = choice.get("finish_reason")
    return Answer(text, reasoning, calls, finish if isinstance(finish, str) else None)


def split_reasoning(content: str) -> tuple[str, str]:
    """(answer, reasoning). Thinking that is never closed leaves no answer."""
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
