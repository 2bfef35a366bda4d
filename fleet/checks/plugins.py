"""Checks that other packages add through the entry point group `fleet.checks`."""

from functools import cache
from typing import TYPE_CHECKING, Any

from fleet.checks.base import Check, CheckContext, Finding
from fleet.errors import InputError
from fleet.wire.chat import Answer
from fleet.wire.evidence import Ungraded

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@cache
def installed() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="fleet.checks")}


@cache
def load_check(name: str) -> Check:
    point = installed()[name]
    try:
        check = point.load()()
    except Exception as error:
        raise InputError(f"The check {name} ({point.value}) failed to load: {error!r}. Fix or remove it.") from error
    if not isinstance(check, Check):
        raise InputError(f"The check {name} ({point.value}) must be a subclass of fleet.checks.base.Check.")
    if (type(check).evaluate, type(check).evaluate_in_context) == (Check.evaluate, Check.evaluate_in_context):
        raise InputError(f"The check {name} ({point.value}) must define evaluate().")
    return check


def version_of(name: str) -> str:
    package = installed()[name].dist
    return f"{package.name} {package.version}" if package else installed()[name].value


def validate(name: str, value: Any) -> None:
    check = load_check(name)
    try:
        check.validate(value)
    except Exception as error:
        raise ValueError(f'"{name}" {error}') from error


class Plugin(Check):
    """Runs another package's check, so that a fault in it makes an error row and does not stop the run."""

    def __init__(self, name: str) -> None:
        self.name = name

    def evaluate_in_context(self, value: Any, answer: Answer, context: CheckContext) -> Finding:
        try:
            finding = load_check(self.name).evaluate_in_context(value, answer, context._replace(evidence=None))
            detail = None if finding.detail is None else str(finding.detail)
            return Finding(bool(finding.passed), detail, badly_formatted=bool(finding.badly_formatted))
        except Exception as error:
            raise Ungraded("check", f"The check {self.name} raised {error!r}") from error
