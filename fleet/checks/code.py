"""The `code` check: what to run in a sandbox, and the verdict on what happened there."""

from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from fleet.checks.base import Finding, brief
from fleet.checks.snippets import SYNTAX, extract_code
from fleet.checks.text import comparable
from fleet.suite.scalars import AmbiguousScalar, Numeric, SuiteRecord, Text
from fleet.wire.evidence import Evidence
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, Language


class CodeCheck(SuiteRecord):
    language: Language = "python"
    exec: bool | str | None = None
    expected_stdout: Text | None = None
    timeout_s: Annotated[float, Field(gt=0, le=3600), Numeric] = 10

    @field_validator("language", mode="before")
    @classmethod
    def _by_any_name(cls, name: Any) -> Any:
        return next((language for language, syntax in SYNTAX.items() if str(name).lower() in syntax.tags), name)

    @field_validator("exec", mode="before")
    @classmethod
    def _switch_or_test(cls, value: Any) -> Any:
        if isinstance(value, AmbiguousScalar) or (isinstance(value, str) and value.lower() in ("true", "false")):
            return value.lower() in ("yes", "on", "true")
        return "\n".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else value

    @model_validator(mode="after")
    def _checks_something(self) -> "CodeCheck":
        if self.exec is False or not (self.exec is True or self.test or self.expected_stdout is not None):
            raise ValueError('would run nothing; set "exec" to true or to test code')
        return self

    @property
    def test(self) -> str | None:
        return self.exec if isinstance(self.exec, str) and self.exec.strip() else None


def check_code(check: CodeCheck, prompt: str, text: str, evidence: Evidence) -> Finding:
    request = code_request(check, text)
    problem = problem_with(check, evidence.ask(request)[0] if request else None)
    return Finding(not problem, problem, {"code_validation_passed": not problem, "code_validation_error": problem})


def import_probe(check: CodeCheck) -> CodeRequest | None:
    """The test's own top-level imports, to be run alone before any agent is asked."""
    lines = (check.test or "").split("\n") if check.language == "python" else []
    imports = [line for line in lines if line.startswith("import ") and "solution" not in line and ";" not in line]
    return CodeRequest("python", "\n".join(imports) + "\n", None, 60) if imports else None


def code_request(check: CodeCheck, text: str) -> CodeRequest | None:
    """None if the answer holds no code. Comments alone would exit with 0."""
    code = extract_code(text, check.language, check.test is not None)
    if all(line.lstrip()[:1] in ("", "#") for line in code.split("\n")):
        return None
    return CodeRequest(check.language, code + "\n", check.test, check.timeout_s)


def problem_with(check: CodeCheck, reply: Reply | None) -> str | None:
    if reply is None:
        return "the answer holds no code"
    if reply.fault:
        return f"timed out after {check.timeout_s:g} s" if reply.fault.kind == "deadline" else reply.fault.message
    if reply.exit_code != 0:
        return f"exit code {reply.exit_code}: {(reply.stderr or '').strip()[-500:]}".removesuffix(": ")
    if check.test and not reply.reached_end:
        return "the code exited before the test had run to its end"
    printed = comparable(reply.stdout or "")
    if check.expected_stdout is not None and printed != comparable(check.expected_stdout):
        return f"wrong output: printed {brief(printed)!r}, not {brief(comparable(check.expected_stdout))!r}"
    return None
