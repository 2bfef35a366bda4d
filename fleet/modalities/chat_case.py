"""A case that is sent to a chat model."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fleet.checks.code import import_probe
from fleet.checks.table import CheckedCase
from fleet.checks.tool_call import ExpectedCall
from fleet.suite.scalars import Amount, Count, JsonObject, NonEmptyStr, Text, as_list, as_text
from fleet.wire.requests import CodeRequest

_ROLES = ("system", "developer", "user", "assistant", "tool")


def _message(message: dict[str, Any]) -> dict[str, Any]:
    if message.get("role") not in _ROLES:
        raise ValueError(f'needs a "role": one of {", ".join(_ROLES)}')
    content = as_text(message.get("content"))
    parts = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    if not (isinstance(content, str) or parts or (content is None and message.get("tool_calls"))):
        raise ValueError('needs a "content": text, or a list of parts')
    return message | {"content": content}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool.get("function", {key: value for key, value in tool.items() if key != "type"})
    if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ValueError('must be like {"type": "function", "function": {"name": …, "parameters": …}}')
    return {"type": "function", "function": function}


def text_of(message: dict[str, Any]) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(str(part["text"]) for part in content if "text" in part)


class InferenceCase(CheckedCase):
    prompt: NonEmptyStr | None = None
    system: Text | None = None
    messages: Annotated[tuple[Annotated[dict[str, Any], AfterValidator(_message)], ...], BeforeValidator(as_list)] = ()
    tools: Annotated[tuple[Annotated[dict[str, Any], AfterValidator(_tool)], ...], BeforeValidator(as_list)] = ()
    tool_choice: str | dict[str, Any] | None = None
    max_tokens: Count | None = None
    temperature: Amount = 0
    params: JsonObject = Field(default_factory=dict)
    reference_answer: Text | None = None

    @model_validator(mode="after")
    def _answerable(self) -> "InferenceCase":
        if self.prompt is None and not any(message["role"] == "user" for message in self.messages):
            raise ValueError('it asks nothing; add a "prompt", or "messages" with one from the user')
        if not self.has_check():
            raise ValueError(
                'it has no check, so any answer would pass; add one such as "expected_contains", '
                'or set the suite\'s "modality"'
            )
        for call in self.expected_calls:
            if self.tools and call.name not in self.tool_names:
                field = "tool_call" if call is self.tool_call else "tool_calls"
                raise ValueError(f'"{field}" expects {call.name}, which is not among its "tools"')
        return self

    @property
    def expected_calls(self) -> tuple[ExpectedCall, ...]:
        return tuple(call for call in (self.tool_call, *(self.tool_calls or ())) if call)

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.tools]

    def conversation(self) -> list[dict[str, Any]]:
        return [*self.messages, {"role": "user", "content": self.prompt}] if self.prompt else list(self.messages)

    def question(self) -> str:
        return self.prompt or text_of(next(m for m in reversed(self.messages) if m["role"] == "user"))

    def code_probe(self) -> CodeRequest | None:
        """Code that fails if the case's test lacks an import, and so would fail every answer."""
        if not self.code:
            return None
        instructions = "\n".join([self.system or "", *map(text_of, self.conversation())])
        return import_probe(self.code, self.question(), instructions, self.reference_answer or "")
