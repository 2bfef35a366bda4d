"""The checks that a case can carry: their fields, and the function behind each."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema

from fleet.checks import plugins
from fleet.checks.base import Finding
from fleet.checks.code import CodeCheck
from fleet.checks.judge import JudgeCheck
from fleet.checks.numbers import check_number
from fleet.checks.schema import check_schema, valid_schema
from fleet.checks.text import check_all, check_any, check_exact, check_none, check_regex, valid_pattern
from fleet.checks.tool_call import ExpectedCall, check_tool_call
from fleet.suite.raw import FileCase
from fleet.suite.scalars import Amount, NonEmptyStr, Numeric, Texts
from fleet.wire.chat import Answer


def _number(given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
    try:
        number = parse(given)
    except ValidationError:
        raise ValueError("must be a plain number, such as 1250 or -0.5") from None
    if abs(number) > 1e300:
        raise ValueError('is too large; give its digits in "expected_contains"')
    return number


class CheckedCase(FileCase):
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

    @field_validator("extra_checks")
    @classmethod
    def _accepted(cls, checks: dict[str, Any]) -> dict[str, Any]:
        for name, value in checks.items():
            plugins.validate(name, value)
        return checks

    def has_check(self) -> bool:
        return bool(self.code or self.judge or self.extra_checks) or any(
            getattr(self, name) not in _UNUSED for name in LOCAL_CHECKS
        )


_UNUSED = (None, ())

# The checks that need neither a sandbox nor a model. Each is given its field's value, the case and the answer.
LOCAL_CHECKS: dict[str, Callable[[Any, CheckedCase, Answer], Finding]] = {
    "expected_contains": lambda strings, case, answer: check_any(strings, answer.text, case.case_sensitive),
    "expected_all_contains": lambda strings, case, answer: check_all(strings, answer.text, case.case_sensitive),
    "forbidden_contains": lambda strings, case, answer: check_none(strings, answer.text, case.case_sensitive),
    "exact_match": lambda expected, _, answer: check_exact(expected, answer.text),
    "regex_match": lambda pattern, _, answer: check_regex(pattern, answer.text),
    "expected_number": lambda number, case, answer: check_number(number, case.tolerance, answer.text),
    "json_schema": lambda schema, _, answer: check_schema(schema, answer.text),
    "tool_call": lambda expected, _, answer: check_tool_call(expected, answer),
}


def local_findings(case: CheckedCase, answer: Answer) -> Iterator[tuple[str, Finding]]:
    for name, check in LOCAL_CHECKS.items():
        if (value := getattr(case, name)) not in _UNUSED:
            yield name, check(value, case, answer)
    for name, value in case.extra_checks.items():
        yield name, plugins.evaluate(name, value, answer)
