"""Trajectories in the Agent Trajectory Interchange Format, version 1.8."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from agent_runner.http.sse import parse_json
from fleet.tasks.facts import TimeSpan, Usage
from fleet.tasks.trial.action_queue import ModelCall, ToolResult
from fleet.wire.telemetry import served_model, telemetry

Document = dict[str, Any]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def usage_of(turn: ModelCall) -> Usage:
    # The Responses and Messages routes name their counts differently.
    counts = turn.body.get("usage") if isinstance(turn.body, dict) else None
    if isinstance(counts, dict) and "input_tokens" in counts:
        renamed = {"prompt_tokens": counts["input_tokens"], "completion_tokens": counts.get("output_tokens")}
        turn = turn.model_copy(update={"body": {"usage": renamed | counts}})
    return Usage.model_validate(telemetry([turn]))


class Trajectory:
    """Ids nest: `run/trial`, then `/step` for a task's step, then `#3` for a turn and `#3.1` for its first call."""

    def __init__(self, ids: Mapping[str, str | None], agent: Document) -> None:
        self._ids = {name: value for name, value in ids.items() if value}
        self._session = f"{ids['run_id']}/{ids['trial_id']}"
        self._id = "/".join(filter(None, (self._session, ids["step"])))
        self._agent = agent
        self._steps: list[Document] = []

    def say(self, source: str, message: str, at: float | None, **more: Any) -> None:
        step = {"step_id": len(self._steps) + 1, "source": source, "message": message, **more}
        self._steps.append(_present(step | {"timestamp": at and timestamp(at)}))

    def ran_script(self, command: str, result: ToolResult, at: float) -> None:
        self.say("agent", "", at, llm_call_count=0, **self._calls([("bash", {"command": command}, None, result)]))

    def add_turns(self, turns: Sequence[ModelCall]) -> None:
        for later, turn in enumerate(turns, 1):
            answer = turn.answer
            observed = (turns[later].observed if later < len(turns) else None) or {}
            calls = []
            for index, call in enumerate(answer.tool_calls):
                own_id = turn.body["choices"][0]["message"]["tool_calls"][index].get("id")
                result = turn.results[index] if index < len(turn.results) else None
                if str(own_id) in observed:
                    result = ToolResult(content=observed[str(own_id)])
                calls.append((call.name, _arguments(call.arguments), own_id, result))
            timing = {"wall_s": turn.wall_s, "ttft_s": turn.ttft_s, "retries": turn.retries}
            extra = {"finish_reason": answer.finish_reason, "error": turn.fault and turn.fault.model_dump()}
            self.say(
                "agent",
                answer.text,
                turn.started,
                model_name=served_model(turn),
                reasoning_content=answer.reasoning or None,
                llm_call_count=1,
                metrics=usage_of(turn).model_dump(exclude_none=True) | {"extra": _present(timing)},
                extra=_present(extra | {"request_id": turn.headers.get("x-litellm-call-id")}),
                **self._calls(calls),
            )

    def document(self, usage: Usage, span: TimeSpan, ending: str | None) -> Document:
        totals = {f"total_{name}": value for name, value in usage if value is not None}
        extra = _present({"wall_s": round(span.ended - span.started, 3), "ending": ending})
        return {
            "schema_version": "ATIF-v1.8",
            "session_id": self._session,
            "trajectory_id": self._id,
            "agent": _present(self._agent),
            "steps": self._steps,
            "final_metrics": totals | {"total_steps": len(self._steps), "extra": extra},
            "extra": self._ids,
        }

    def _calls(self, calls: Sequence[tuple[str, Document, object, ToolResult | None]]) -> Document:
        made, results = [], []
        for number, (name, arguments, own_id, result) in enumerate(calls, 1):
            call_id = f"{self._id}#{len(self._steps) + 1}.{number}"
            extra = {"model_call_id": own_id, **(result.model_dump(exclude={"content"}) if result else {})}
            made.append(
                {"tool_call_id": call_id, "function_name": name, "arguments": arguments, "extra": _present(extra)}
            )
            if result:
                results.append({"source_call_id": call_id, "content": result.content})
        return {"tool_calls": made or None, "observation": {"results": results} if results else None}


def _arguments(given: Any) -> Document:
    with suppress(ValueError, RecursionError):
        parsed = parse_json(given.encode()) if isinstance(given, str) else given
        if isinstance(parsed, dict):
            return parsed
    return {"malformed": given}


def _present(fields: Mapping[str, Any]) -> Document:
    return {name: value for name, value in fields.items() if value is not None}
