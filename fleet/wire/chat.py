"""Reading a chat reply: the final answer apart from reasoning, tool calls and usage."""

from dataclasses import dataclass
from typing import Any

from agent_runner.http.message import read_message
from agent_runner.http.message import split_reasoning as split_reasoning
from agent_runner.http.outcome import finish_reason
from fleet.wire.reply import Reply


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
    """The answer in a chat reply or a command's output, in which the runner found no fault."""
    if reply.stdout is not None:
        return Answer(*split_reasoning(reply.stdout))
    choice = reply.body["choices"][0]
    message = choice["message"]
    text, reasoning = read_message(message)
    functions = (call["function"] for call in message.get("tool_calls") or ())
    calls = tuple(ToolCall(str(f.get("name") or ""), f.get("arguments")) for f in functions)
    return Answer(text, reasoning, calls, finish_reason(choice))
