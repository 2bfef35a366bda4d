"""Text in, text or tool calls out."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from fleet.checks import plugins
from fleet.checks.base import Finding
from fleet.checks.code import check_code, import_probe
from fleet.checks.judge import JudgeCheck, check_judge, judge_request
from fleet.checks.table import local_findings
from fleet.errors import InputError
from fleet.modalities.base import Grade, Metrics
from fleet.modalities.chat_case import InferenceCase, text_of
from fleet.modalities.from_file import FileModality
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, InferenceRow, Row, RowError
from fleet.suite.model import Suite
from fleet.suite.raw import Options
from fleet.suite.scalars import NonEmptyStr
from fleet.wire.chat import Answer, read_answer
from fleet.wire.evidence import Evidence
from fleet.wire.requests import CHAT, CodeRequest, HttpRequest, Language

CaseT = TypeVar("CaseT", bound=InferenceCase)

_WARM_UP = "This is a warm-up. Reply with the word ready."
_INVISIBLE = " \t\r\n\0\u200b\u200c\u200d\u2060\ufeff"
_TRUNCATED = RowError(kind="truncated", message="The answer was cut off at the token limit.")


class ChatOptions(Options):
    judge_model: NonEmptyStr | None = None


class ChatModality(FileModality[CaseT, ChatOptions]):
    options_type = ChatOptions

    def __init__(self, suite: Suite[CaseT], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        for case in suite.cases:
            if case.judge and not _judge_model(case.judge, self.options, settings):
                raise InputError(
                    f'{suite.path}, case {case.id}: no model is named for "judge". '
                    'Set its "model", the suite\'s "judge_model", or --judge-model.'
                )

    @classmethod
    def extensions(cls) -> Collection[str]:
        return plugins.installed()

    @classmethod
    def verifiers(cls, suite: Suite[CaseT], settings: Settings) -> list[str]:
        added = sorted({name for case in suite.cases for name in case.extra_checks})
        return [
            *(f"judge {model}" for model in _judge_models(suite, settings)),
            *(f"{name} from {plugins.version_of(name)}" for name in added),
        ]

    def warm_up(self) -> HttpRequest | None:
        body = self._body(self._system(None, [{"role": "user", "content": self.warm_up_content(_WARM_UP)}]), {})
        body["max_completion_tokens" if "max_completion_tokens" in body else "max_tokens"] = 16
        return HttpRequest(CHAT, body)

    def warm_up_content(self, text: str) -> Any:
        return text

    def conversation(self, case: CaseT) -> list[dict[str, Any]]:
        return case.conversation()

    def requests(self, case: CaseT) -> Sequence[HttpRequest]:
        fields = {
            "temperature": case.temperature,
            "max_tokens": case.max_tokens,
            "tools": list(case.tools) or None,
            "tool_choice": case.tool_choice if case.tools else None,
            **case.params,
        }
        return (HttpRequest(CHAT, self._body(self._system(case.system, self.conversation(case)), fields)),)

    def _system(self, system: str | None, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Many chat templates take one system message only, so the profile's and the case's are joined."""
        texts = [text for text in (self.profile.system_prompt, system) if text]
        if not texts:
            return messages
        if messages[0]["role"] == "system":
            texts, messages = [*texts, text_of(messages[0])], messages[1:]
        return [{"role": "system", "content": "\n\n".join(texts)}, *messages]

    def _body(self, messages: list[dict[str, Any]], fields: Mapping[str, Any]) -> dict[str, Any]:
        body = {"temperature": 0, **fields, **self.profile.params, "messages": messages}
        if "max_completion_tokens" in body:
            body.pop("max_completion_tokens" if "max_tokens" in self.profile.params else "max_tokens", None)
        return {name: value for name, value in body.items() if value is not None}

    def describe(self, case: CaseT) -> Mapping[str, Any]:
        judge = case.judge and case.judge.model_dump() | {
            "model": _judge_model(case.judge, self.options, self.settings),
            "min_score": case.judge.pass_mark,
            "max_score": case.judge.top,
        }
        return {
            "prompt": case.question(),
            "reference_answer": case.reference_answer,
            "expected_contains": case.expected_contains,
            "expected_all_contains": case.expected_all_contains,
            "forbidden_contains": case.forbidden_contains,
            "exact_match": case.exact_match,
            "regex_match": case.regex_match,
            "expected_number": case.expected_number,
            "json_schema": case.json_schema,
            "tool_call": case.tool_call and case.tool_call.model_dump(mode="json"),
            "code": case.code and case.code.model_dump(),
            "judge": judge,
        }

    def grade(self, case: CaseT, evidence: Evidence) -> Grade:
        return self.grade_answer(case, read_answer(evidence.replies[0]), evidence)

    def grade_answer(self, case: CaseT, answer: Answer, evidence: Evidence | None) -> Grade:
        """Without evidence, the checks that need a sandbox or a judge are left out."""
        findings = dict(self.findings(case, answer))
        limit = _TRUNCATED if answer.finish_reason == "length" else None
        if not answer.text.strip(_INVISIBLE) and not (answer.tool_calls and (case.tool_call or case.judge)):
            findings["answer"] = Finding(False, "the answer is empty")
        elif answer.finish_reason == "content_filter":
            findings["answer"] = Finding(False, "a content filter cut the answer off")
        if evidence and case.code:
            findings["code"] = check_code(case.code, case.question(), "" if limit else answer.text, evidence)
        if evidence and case.judge and not limit and all(finding.passed for finding in findings.values()):
            model = _judge_model(case.judge, self.options, self.settings)
            asked = case.conversation() if case.messages else case.prompt
            request = judge_request(case.judge, model, asked, answer, case.reference_answer)
            findings["judge"] = check_judge(case.judge, request, answer, evidence)

        fields: dict[str, Any] = {"reasoning": answer.reasoning or None, "finish_reason": answer.finish_reason}
        if answer.tool_calls:
            fields["tool_calls"] = tuple({"name": c.name, "arguments": c.arguments} for c in answer.tool_calls)
        for finding in findings.values():
            fields.update(finding.fields)
        checks = tuple(CheckOutcome(check=name, passed=f.passed, detail=f.detail) for name, f in findings.items())
        passed = not limit and all(check.passed for check in checks)
        return Grade(passed, float(passed), answer.text, checks, limit, fields)

    def findings(self, case: CaseT, answer: Answer) -> Iterator[tuple[str, Finding]]:
        return local_findings(case, answer)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        offered = {case.id for case in self.suite.cases if case.tools and case.tool_call}
        called = [
            bool(row.tool_calls)
            for row in rows
            if isinstance(row, InferenceRow) and row.id in offered and (row.finish_reason or row.tool_calls)
        ]
        if not called:  # Only a chat reply has a finish reason, and only a chat reply can hold a native tool call.
            return {}
        metrics: Metrics = {"native_tool_call_rate": sum(called) / len(called)}
        if not any(called):
            metrics["note"] = "No reply held a native tool call. The server's chat template may be dropping the tools."
        return metrics

    def graders(self) -> Sequence[HttpRequest]:
        body = {"messages": [{"role": "user", "content": _WARM_UP}], "temperature": 0, "max_tokens": 16}
        return [HttpRequest(CHAT, body, model=model) for model in _judge_models(self.suite, self.settings)]

    def languages(self) -> frozenset[Language]:
        return frozenset(case.code.language for case in self.suite.cases if case.code)

    def sandbox_probes(self) -> Mapping[str, CodeRequest]:
        return {case.id: probe for case in self.suite.cases if case.code and (probe := import_probe(case.code))}


class InferenceModality(ChatModality[InferenceCase]):
    name: ClassVar[ModalityName] = "inference"
    case_type = InferenceCase


def _judge_model(check: JudgeCheck, options: ChatOptions, settings: Settings) -> str:
    return settings.judge_model or check.model or options.judge_model or ""


def _judge_models(suite: Suite[InferenceCase], settings: Settings) -> list[str]:
    return sorted({_judge_model(case.judge, suite.options, settings) for case in suite.cases if case.judge})
