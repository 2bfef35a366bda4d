"""The `shell` agent: a model with one tool, until it answers without calling it or a budget is spent."""

from __future__ import annotations

import json
import time
from typing import Any

from agent_runner.context import Context
from agent_runner.isolation.process_group import ProcessGroup
from agent_runner.protocol import Job

COMMAND_S = 180
OBSERVED_CHARS = 8000


def run_shell_agent(action: dict[str, Any], processes: ProcessGroup, context: Context) -> dict[str, Any]:
    """Gives the `turns`, and an `ending` unless the model finished by itself.

    Its time covers its commands and the model's visible answering. Waiting for the endpoint does not count.
    """
    deadline = time.monotonic() + action["timeout"]
    out_of_time = {"kind": "timeout", "message": f"the agent was still at work after {action['timeout']:g} s"}
    messages = list(action["request"]["json"]["messages"])
    turns: list[dict[str, Any]] = []
    spent, takes_whole_messages = 0, True
    while True:
        left = deadline - time.monotonic()
        if left <= 0:
            return {"turns": turns, "ending": out_of_time}
        if len(turns) >= action["max_steps"] or spent >= action["max_tokens"]:
            message = f"the agent's budget ran out after {len(turns)} steps and {spent} tokens"
            return {"turns": turns, "ending": {"kind": "budget", "message": message}}

        asked = time.monotonic()
        job: Job = action["request"]
        job["answer_s"] = min(left, context.timeout or left)
        record = context.request({**job, "json": {**job["json"], "messages": messages}})
        if record.get("fault", {}).get("kind") == "rejected" and messages != _plain(messages):
            # Some servers need their own fields back, and others refuse them.
            messages, takes_whole_messages = _plain(messages), False
            record = context.request({**job, "json": {**job["json"], "messages": messages}})
        deadline += time.monotonic() - asked - (record.get("last_token_s", 0) - record.get("ttft_s", 0))
        # An endpoint that echoes the key must not get it into a command.
        turn = json.loads(context.mask.to_line({**record, "key": ""}))
        turns.append(turn)
        if "fault" in turn:
            is_late = turn["fault"]["kind"] == "deadline" and job["answer_s"] == left
            return {"turns": turns, "ending": out_of_time if is_late else turn["fault"]}

        choice = turn["body"]["choices"][0]
        calls = choice["message"].get("tool_calls")
        if not calls:
            cut = {"kind": "truncated", "message": "the model's answer was cut off at its token limit"}
            return {"turns": turns, "ending": cut if choice.get("finish_reason") == "length" else None}
        spent += _tokens(turn["body"], messages)
        added = _act(choice["message"], turn, len(turns), processes, deadline)
        messages += added if takes_whole_messages else _plain(added)


def _act(
    message: dict[str, Any], turn: dict[str, Any], number: int, processes: ProcessGroup, deadline: float
) -> list[Any]:
    """Carry out a turn's calls, and give the messages that tell the model of them."""
    echoed, answers = [], []
    turn["results"] = []
    for index, call in enumerate(message["tool_calls"], 1):
        name, arguments = call["function"].get("name"), _arguments(call["function"].get("arguments"))
        started = time.monotonic()
        exit_code = None
        if name != "bash" or not isinstance(arguments.get("command"), str):
            text = 'Nothing was run. Call the tool `bash` with {"command": "..."}.'
        elif started >= deadline:
            text = "Nothing was run: the time is up."
        else:
            allowed = min(COMMAND_S, deadline - started)
            exit_code, stdout, stderr = processes.run(["bash", "-c", arguments["command"]], allowed, merged=True)
            ending = f"killed after {allowed:.0f} s" if exit_code is None else f"exit code {exit_code}"
            text = f"{_shorten((stdout + stderr).decode('utf-8', 'replace'))}\n[{ending}]".lstrip("\n")
        turn["results"].append({"content": text, "exit_code": exit_code, "wall_s": time.monotonic() - started})
        # Servers refuse a history that holds malformed arguments, or calls without ids.
        identifier = call.get("id") or f"call-{number}-{index}"
        function = {"name": name or "bash", "arguments": json.dumps(arguments)}
        echoed.append({**call, "id": identifier, "type": "function", "function": function})
        answers.append({"role": "tool", "tool_call_id": identifier, "content": text})
    # The message goes back whole: DeepSeek, Gemini and Anthropic each need their reasoning or its signature.
    whole = {name: value for name, value in message.items() if value}
    return [{**whole, "role": "assistant", "content": message.get("content") or "", "tool_calls": echoed}, *answers]


def _plain(messages: list[Any]) -> list[Any]:
    """The messages with only the fields that every server knows."""
    plain = []
    for message in messages:
        if message["role"] == "assistant":
            calls = [{name: call[name] for name in ("id", "type", "function")} for call in message["tool_calls"]]
            message = {"role": "assistant", "content": message["content"], "tool_calls": calls}
        plain.append(message)
    return plain


def _arguments(given: Any) -> dict[str, Any]:
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _tokens(body: dict[str, Any], messages: list[Any]) -> int:
    """Where a server counts none, the budget still holds, at four characters a token."""
    usage = body.get("usage") if isinstance(body.get("usage"), dict) else {}
    counts = [usage.get(name) for name in ("prompt_tokens", "completion_tokens")]  # type: ignore[union-attr]
    return sum(n for n in counts if isinstance(n, int)) or len(json.dumps([messages, body["choices"]])) // 4


def _shorten(text: str) -> str:
    text = text.rstrip("\n")
    half, extra = OBSERVED_CHARS // 2, len(text) - OBSERVED_CHARS
    return text if extra <= 0 else f"{text[:half]}\n[{extra} characters left out]\n{text[-half:]}"
