"""The table of built-in checks, and the case fields that hold them."""

from collections.abc import Iterator
from functools import cached_property
from pkgutil import resolve_name
from typing import Annotated, Any, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from fleet.checks import plugins
from fleet.checks.base import Check, CheckContext, Finding
from fleet.checks.code import CodeCheck, check_code
from fleet.checks.judge import Judge, JudgeCheck
from fleet.checks.schema import FitsSchema, valid_schema
from fleet.checks.text import ContainsAll, ContainsAny, ContainsNone, ExactMatch, RegexMatch, valid_pattern
from fleet.checks.tool_call import AllToolCalls, ExpectedCall, OneToolCall
from fleet.suite.raw import FileCase
from fleet.suite.scalars import Amount, NonEmptyStr, Numeric, Texts, as_list
from fleet.wire.chat import Answer


class RunsCode(Check):
    def evaluate_in_context(self, value: CodeCheck, answer: Answer, context: CheckContext) -> Finding:
        assert context.evidence
        # Code that was cut off is not worth a sandbox.
        text = "" if answer.finish_reason == "length" else answer.text
        return check_code(value, context.question, text, context.evidence)


class ImportedOnUse(Check):
    """Spares suites that do not use a check the time to compile its many patterns."""

    def __init__(self, target: str) -> None:
        self.target = target

    @cached_property
    def check(self) -> Check:
        return cast(Check, resolve_name(self.target)())

    def evaluate_in_context(self, value: Any, answer: Answer, context: CheckContext) -> Finding:
        return self.check.evaluate_in_context(value, answer, context)


CHECKS: dict[str, Check] = {
    "answer": ImportedOnUse("fleet.checks.answer:StatedAnswer"),
    "expected_contains": ContainsAny(),
    "expected_all_contains": ContainsAll(),
    "forbidden_contains": ContainsNone(),
    "exact_match": ExactMatch(),
    "regex_match": RegexMatch(),
    "expected_number": ImportedOnUse("fleet.checks.stated_number:ExpectedNumber"),
    "json_schema": FitsSchema(),
    "tool_call": OneToolCall(),
    "tool_calls": AllToolCalls(),
    "code": RunsCode(),
    "judge": Judge(),
}
"""By the field of `CheckedCase` that holds the check's value."""
REMOTE_CHECKS = ("code", "judge")
"""These ask a sandbox or a model, so they come after all others, in this order."""


def _number(given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
    try:
        number = parse(given)
    except ValidationError:
        raise ValueError("must be a plain number, such as 1250 or -0.5") from None
    if abs(number) > 1e300:
        raise ValueError('is too large; give its digits in "expected_contains"')
    return number


class CheckedCase(FileCase):
    # A suite's hash depends on the order and the defaults of these fields, so add new ones at the end.
    expected_contains: Texts = ()
    expected_all_contains: Texts = ()
    forbidden_contains: Texts = ()
    case_sensitive: bool = False
    exact_match: NonEmptyStr | None = None
    regex_match: Annotated[NonEmptyStr, AfterValidator(valid_pattern)] | None = None
    expected_number: Annotated[int | float, Numeric, WrapValidator(_number)] | None = None
    tolerance: Amount = 0
    json_schema: Annotated[Any, AfterValidator(valid_schema)] = None
    tool_call: ExpectedCall | None = None
    code: CodeCheck | None = None
    judge: JudgeCheck | None = None
    extra_checks: SkipJsonSchema[dict[str, Any]] = Field(default_factory=dict)
    """The fields that belong to other packages' checks."""
    answer: Texts = ()
    choices: Texts = ()
    substring: bool = False
    tool_calls: Annotated[tuple[ExpectedCall, ...], BeforeValidator(as_list)] | None = None
    """None means unchecked, and an empty list that no call may be made."""
    ordered: bool = False

    @field_validator("extra_checks")
    @classmethod
    def _accepted(cls, checks: dict[str, Any]) -> dict[str, Any]:
        for name, value in checks.items():
            plugins.validate(name, value)
        return checks

    @model_validator(mode="after")
    def _choices_have_an_answer(self) -> "CheckedCase":
        if self.choices and not self.answer:
            raise ValueError('it has "choices" but no "answer"; add the right one')
        return self

    def has_check(self) -> bool:
        return any(self.checks())

    def checks(self) -> Iterator[tuple[str, Check, Any]]:
        """The name, check and value of each check that this case uses."""
        values = vars(self)
        for name, check in CHECKS.items():
            if (value := values[name]) is not None and (value != () or name == "tool_calls"):
                yield name, check, value
        for name, value in self.extra_checks.items():
            yield name, plugins.Plugin(name), value
