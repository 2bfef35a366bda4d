"""Text in, text or tool calls out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from fleet.checks import plugins
from fleet.checks.base import CheckContext, Finding
from fleet.checks.judge import JudgeCheck
from fleet.checks.table import CHECKS, REMOTE_CHECKS
from fleet.core import Grade, Metrics
from fleet.errors import InputError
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
_CUT_OFF: dict[str | None, RowError] = {
    "length": RowError(kind="truncated", message="The answer was cut off at the token limit."),
    "content_filter": RowError(kind="content_filter", message="A content filter blocked the answer or cut it off."),
}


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

    def warm_up(self) -> HttpRequest:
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
            "answer": case.answer,
            "choices": case.choices,
            "expected_contains": case.expected_contains,
            "expected_all_contains": case.expected_all_contains,
            "forbidden_contains": case.forbidden_contains,
            "exact_match": case.exact_match,
            "regex_match": case.regex_match,
            "expected_number": case.expected_number,
            "json_schema": case.json_schema,
            "tool_call": case.tool_call and case.tool_call.model_dump(mode="json"),
            "expected_tool_calls": case.tool_calls and tuple(call.model_dump(mode="json") for call in case.tool_calls),
            "ordered": case.ordered or None,
            "code": case.code and case.code.model_dump(),
            "judge": judge,
        }

    def grade(self, case: CaseT, evidence: Evidence) -> Grade:
        return self.grade_answer(case, read_answer(evidence.replies[0]), evidence)

    def grade_answer(self, case: CaseT, answer: Answer, evidence: Evidence | None) -> Grade:
        """Without evidence, the checks that need a sandbox or a judge are left out."""
        context = self._context(case, evidence)
        findings = _local_findings(case, answer, context)
        if unusable := _unusable(case, answer):
            findings["answer"] = unusable
        cut_off = _CUT_OFF.get(answer.finish_reason)
        if evidence and case.code:
            findings["code"] = CHECKS["code"].evaluate_in_context(case.code, answer, context)
        if evidence and case.judge and not cut_off and all(finding.passed for finding in findings.values()):
            findings["judge"] = CHECKS["judge"].evaluate_in_context(case.judge, answer, context)

        fields: dict[str, Any] = {"reasoning": answer.reasoning or None, "finish_reason": answer.finish_reason}
        if answer.tool_calls:
            fields["tool_calls"] = tuple({"name": c.name, "arguments": c.arguments} for c in answer.tool_calls)
        for finding in findings.values():
            fields.update(finding.fields)
        checks = tuple(CheckOutcome(check=name, passed=f.passed, detail=f.detail) for name, f in findings.items())
        passed = not cut_off and all(check.passed for check in checks)
        limit = cut_off or _format_error([unusable] if unusable else findings.values())
        return Grade(passed, float(passed), answer.text, checks, limit, fields)

    def findings(self, case: CaseT, answer: Answer) -> dict[str, Finding]:
        """What the checks that need no sandbox or judge find, even in an empty answer."""
        return _local_findings(case, answer, self._context(case, None))

    def _context(self, case: CaseT, evidence: Evidence | None) -> CheckContext:
        return CheckContext(
            question=case.question(),
            case_sensitive=case.case_sensitive,
            substring=case.substring,
            tolerance=case.tolerance,
            choices=case.choices,
            ordered=case.ordered,
            tool_names=case.tool_names,
            reference_answer=case.reference_answer,
            asked=case.conversation() if case.messages else case.prompt,
            judge_model=_judge_model(case.judge, self.options, self.settings) if case.judge else "",
            evidence=evidence,
        )

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        offered = {case.id for case in self.suite.cases if case.tools and case.expected_calls}
        if not offered:  # Walking the rows reads them back from disk.
            return {}
        finished = [row for row in rows if isinstance(row, InferenceRow) and row.id in offered and _could_call(row)]
        if not finished:
            return {}
        native = sum(bool(row.tool_calls) for row in finished)
        metrics: Metrics = {"native_tool_call_rate": native / len(finished)}
        # A model that reasons about a tool, or writes its call as text, has been shown the tools.
        if not native and not any(row.reasoning or row.tool_call_passed for row in finished):
            metrics["note"] = "No reply held a native tool call. The server's chat template may be dropping the tools."
        return metrics

    def graders(self) -> Sequence[HttpRequest]:
        body = {"messages": [{"role": "user", "content": _WARM_UP}], "temperature": 0, "max_tokens": 16}
        return [HttpRequest(CHAT, body, model=model) for model in _judge_models(self.suite, self.settings)]

    def languages(self) -> frozenset[Language]:
        return frozenset(case.code.language for case in self.suite.cases if case.code)

    def sandbox_probes(self) -> Mapping[str, CodeRequest]:
        return {case.id: probe for case in self.suite.cases if (probe := case.code_probe())}


class InferenceModality(ChatModality[InferenceCase]):
    name: ClassVar[ModalityName] = "inference"
    case_type = InferenceCase


def _local_findings(case: InferenceCase, answer: Answer, context: CheckContext) -> dict[str, Finding]:
    return {
        name: check.evaluate_in_context(value, answer, context)
        for name, check, value in case.checks()
        if name not in REMOTE_CHECKS
    }


def _unusable(case: InferenceCase, answer: Answer) -> Finding | None:
    """Why the answer fails whatever the case's checks say."""
    if not answer.text.strip(_INVISIBLE) and not (answer.tool_calls and (case.expected_calls or case.judge)):
        # A tool call in place of an answer is a wrong choice, not a matter of form.
        return Finding(False, "the answer is empty", badly_formatted=not answer.tool_calls)
    if answer.finish_reason == "content_filter":
        return Finding(False, "a content filter cut the answer off")
    return None


def _format_error(findings: Iterable[Finding]) -> RowError | None:
    """An answer counts as badly formatted only if no check shows it to be wrong."""
    failed = [finding for finding in findings if not finding.passed]
    if failed and all(finding.badly_formatted for finding in failed):
        return RowError(
            kind="format", message=f"The answer is badly formatted: {failed[0].detail or 'see its checks'}."
        )
    return None


def _could_call(row: InferenceRow) -> bool:
    """Whether the row is of a chat reply that was not cut off. A command's output has no finish reason."""
    return bool(row.tool_calls) or row.finish_reason not in (None, *_CUT_OFF)


def _judge_model(check: JudgeCheck, options: ChatOptions, settings: Settings) -> str:
    return settings.judge_model or check.model or options.judge_model or ""


def _judge_models(suite: Suite[InferenceCase], settings: Settings) -> list[str]:
    return sorted({_judge_model(case.judge, suite.options, settings) for case in suite.cases if case.judge})
