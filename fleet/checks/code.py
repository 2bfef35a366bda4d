"""The `code` check: what to run in a sandbox, and the verdict on what happened there."""

import builtins
import re
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fleet.checks.base import Finding, brief
from fleet.checks.python_prompt import complete_answer, finished
from fleet.checks.python_source import global_names, parse
from fleet.checks.python_test import PythonTest, import_line, names_tested, read_test, required_imports
from fleet.checks.shell_test import problem_in
from fleet.checks.snippets import SYNTAX, extract_code
from fleet.checks.text import comparable
from fleet.suite.assets import is_format_1
from fleet.suite.scalars import AmbiguousScalar, Numeric, SuiteRecord, Text
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, Language

_FUTURE = re.compile(r"(?m)^from __future__ import .*\n")
_IMPORT = re.compile(r"\bimport (\([^)]*|.*)")
_UNLISTED_NAMES = re.compile(
    r"from (?!solution )\S+ import \*|\bNameError\b|\b(?:globals|locals|vars|dir)\(\)|\bexec\("
)
# The harness of format 1 had no guards, so its stored verdict on an answer with one of these words is not used again.
_MAY_TRIP_A_GUARD = re.compile(
    r"\b(?:__(?:eq|ne|contains|r?sub|globals)__|ANY|MagicMock|SkipTest|TestCase|_getframe|_current_frames|currentframe"
    r"|f_(?:back|locals|globals)|(?:tb|gi|cr|ag)_frame|co_consts|set(?:trace|profile)|get_(?:objects|referrers)"
    r"|getargvalues|ctypes|globals|import __main__|sys\.modules|proc/\w+/mem|(?:math\.\w+|sys\.exit)(?= *=[^=]))\b"
)


class CodeCheck(SuiteRecord):
    language: Language = "python"
    exec: bool | str | None = None
    expected_stdout: Text | None = None
    timeout_s: Annotated[float, Field(gt=0, le=3600), Numeric] = 10
    prelude: Text | None = None
    """Code that runs before the answer."""
    guards: bool = True
    """False lets a Python answer read frames and return objects that equal anything, where that is the task."""
    _frozen_in_format_1: bool = False

    @field_validator("prelude", mode="before")
    @classmethod
    def _join_lines(cls, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else value

    @field_validator("language", mode="before")
    @classmethod
    def _by_any_name(cls, name: Any) -> Any:
        return next((language for language, syntax in SYNTAX.items() if str(name).lower() in syntax.tags), name)

    @field_validator("exec", mode="before")
    @classmethod
    def _switch_or_test(cls, value: Any) -> Any:
        if isinstance(value, AmbiguousScalar) or (isinstance(value, str) and value.lower() in ("true", "false")):
            return value.lower() in ("yes", "on", "true")
        return cls._join_lines(value)

    @model_validator(mode="after")
    def _checks_something(self, info: ValidationInfo) -> "CodeCheck":
        if self.exec is False or not (self.exec is True or self.test or self.expected_stdout is not None):
            raise ValueError('would run nothing; set "exec" to true or to test code')
        self._frozen_in_format_1 = is_format_1(info)
        if self.test_problem and not self._frozen_in_format_1:
            raise ValueError(f'has an "exec" that {self.test_problem}')
        if self.language == "python" and isinstance(error := parse(finished(self.prelude or "")), Exception):
            raise ValueError(f'has a "prelude" that is not valid Python ({error})')
        return self

    @property
    def test(self) -> str | None:
        return self.exec if isinstance(self.exec, str) and self.exec.strip() else None

    @property
    def python_test(self) -> PythonTest:
        return read_test(self.test) if self.test and self.language == "python" else PythonTest()

    @property
    def test_problem(self) -> str | None:
        """Why the test cannot give a right verdict."""
        if self.test and self.language != "python":
            return problem_in(self.test, self.language)
        return self.python_test.problem


def check_code(check: CodeCheck, prompt: str, text: str, evidence: Evidence) -> Finding:
    if check.test_problem:  # Only a frozen format 1 suite loads with one.
        raise Ungraded("check", f"The case's test {check.test_problem}.")
    request = code_request(check, text, prompt)
    problem = problem_with(check, evidence.ask(request)[0] if request else None)
    fields = {"code_validation_passed": not problem, "code_validation_error": problem}
    return Finding(not problem, problem, fields, badly_formatted=request is None)


def import_probe(check: CodeCheck, prompt: str = "", instructions: str = "", reference: str = "") -> CodeRequest | None:
    """Code that exits with 0 if the test has all that it imports or uses. None if the test needs nothing.

    `instructions` is all else that the agent is told, and `reference` is the case's reference answer.
    """
    if check.language != "python":
        return None
    test, prelude = check.test or "", finished(check.prelude or "")
    lines = {
        statement
        for module, statement in (*required_imports(prelude), *required_imports(test))
        if module != "solution" and not _names_file(f"{prompt}\n{prelude}\n{test}", module)
    }
    for module in check.python_test.unimported:
        # A frozen suite cannot be corrected, so there the import is added for it.
        if not (check._frozen_in_format_1 or _mentions(f"{prompt}\n{prelude}", module)):
            message = f"The test uses {module} without importing it. Add: {import_line(module)}"
            lines.add(f"raise SystemExit({message!r})")
    if names := _undefined_names(check, f"{instructions}\n{prompt}\n{prelude}", reference):
        message = (
            f"The test uses {', '.join(names)}, which nothing defines. Import it there, or ask for it in the prompt."
        )
        lines.add(f"raise SystemExit({message!r})")
    return CodeRequest("python", "\n".join(sorted(lines)) + "\n", None, 60) if lines else None


def _undefined_names(check: CodeCheck, given: str, reference: str) -> list[str]:
    """The names that the test reads, and that neither it, the prompt nor the reference answer accounts for."""
    if not check.test or check._frozen_in_format_1 or _UNLISTED_NAMES.search(f"{given}\n{check.test}"):
        return []
    # Another right answer need not import what the reference answer does.
    defined = set(re.findall(r"\w+", reference)).difference(re.findall(r"\w+", " ".join(_IMPORT.findall(reference))))
    asked = defined.union(re.findall(r"\w+", given))
    own = {*vars(builtins), *check.python_test.unimported, "exit", "quit", "__file__", "__builtins__"}
    if not (names_tested(check.test) - own) & asked:  # Then any of the names may be what the answer should define.
        return []
    return sorted(check.python_test.unshadowed - own - asked)


def code_request(check: CodeCheck, text: str, prompt: str | None = None) -> CodeRequest | None:
    """What to run for an answer. None if it holds no code: comments alone would exit with 0."""
    code = extract_code(text, check.language, check.test is not None)
    if all(line.lstrip()[:1] in ("", "#") for line in code.split("\n")):
        return None
    return _request(check, code, prompt)


def empty_answer_request(check: CodeCheck, prompt: str | None = None) -> CodeRequest:
    """The test with no answer before it. A test that passes this checks nothing."""
    return _request(check, "", prompt)


def _request(check: CodeCheck, code: str, prompt: str | None) -> CodeRequest:
    if check.language != "python":
        return CodeRequest(check.language, _joined(check.prelude, code), check.test, check.timeout_s)
    prelude = finished(check.prelude or "")
    given, code = complete_answer(code, prompt or "", prelude, check.test)
    test = check.python_test
    bound = global_names(_joined(given, prelude, code)).bound
    imports = "\n".join(import_line(module) for module in test.unimported if module not in bound)
    program = _joined(imports, given, prelude, code)
    if not check.test:
        return CodeRequest("python", program, None, check.timeout_s)
    # An answer may replace a built-in for the test only if it was asked to.
    shadowed = sorted(bound & test.unshadowed & vars(builtins).keys()) if prompt is not None and check.guards else []
    modules = {module for module, _ in required_imports(check.test)} - {"solution"}
    return CodeRequest(
        "python",
        program,
        check.test,
        check.timeout_s,
        tests=test.uncalled,
        builtins=tuple(name for name in shadowed if not _mentions(f"{prompt}\n{check.prelude}", name)),
        aliases=tuple(sorted(module for module in modules if _names_file(prompt or "", module))),
        guards=check.guards,
        revision=2 if _MAY_TRIP_A_GUARD.search(code) else 1,
    )


def _joined(*parts: str | None) -> str:
    """One program. Python accepts `from __future__` imports only at its top."""
    present = [part for part in parts if part]
    program = "\n".join(present) + "\n"
    return "".join(_FUTURE.findall(program)) + _FUTURE.sub("", program) if len(present) > 1 else program


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", text))


def _names_file(text: str, module: str) -> bool:
    return bool(module) and _mentions(text, rf"{module}\.py")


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
