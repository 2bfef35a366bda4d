"""The base class and helpers of every modality whose cases come from a suite file."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic.json_schema import models_json_schema

from fleet.core import Grade, Modality
from fleet.results.config import Profile, Settings
from fleet.results.rows import CheckOutcome, Row
from fleet.suite.model import Suite
from fleet.suite.raw import FileCase, Options, RawSuite
from fleet.wire.evidence import Ungraded

CaseT = TypeVar("CaseT", bound=FileCase)
RowT = TypeVar("RowT", bound=Row)
OptionsT = TypeVar("OptionsT", bound=Options)

# One profile may run suites of several modalities, and routes other than chat refuse these parameters.
_CHAT_ONLY = frozenset(
    {
        *("temperature", "top_p", "top_k", "min_p", "max_tokens"),
        *("max_completion_tokens", "stop", "presence_penalty", "frequency_penalty", "repeat_penalty"),
        *("repetition_penalty", "reasoning_effort", "chat_template_kwargs", "tool_choice", "logit_bias"),
    }
)


class FileModality(Modality[CaseT], Generic[CaseT, OptionsT]):
    case_type: ClassVar[type[Any]]
    options_type: ClassVar[type[Any]] = Options

    def __init__(self, suite: Suite[CaseT], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        self.options: OptionsT = suite.options

    @classmethod
    def load(cls, raw: RawSuite) -> Suite[CaseT]:
        options = raw.options(cls.options_type, cls.case_type)
        cases = raw.parse(cls.case_type, cls.extensions, cls.options_type)
        return raw.finish(cls.name, cls.complete(raw, cases, options), options)

    @classmethod
    def extensions(cls) -> Collection[str]:
        """Case fields that other packages have added."""
        return ()

    @classmethod
    def complete(cls, raw: RawSuite, cases: list[CaseT], options: OptionsT) -> Sequence[CaseT]:
        """The final cases, once they have been checked against the suite's own fields."""
        return cases

    @classmethod
    def verifiers(cls, suite: Suite[CaseT], settings: Settings) -> list[str]:
        """The models, packages and settings that take part in grading."""
        return []

    def with_params(self, **fields: Any) -> dict[str, Any]:
        """The fields of a request other than chat, overridden by the profile's parameters. A null removes a field."""
        fields |= {name: value for name, value in self.profile.params.items() if name not in _CHAT_ONLY}
        return {name: value for name, value in fields.items() if value is not None}


def graded(rows: Iterable[Row], kind: type[RowT]) -> list[RowT]:
    return [row for row in rows if isinstance(row, kind) and row.status != "error"]


def grade_of(checks: Sequence[CheckOutcome], fields: Mapping[str, Any], response: str | None = None) -> Grade:
    passed = all(check.passed for check in checks)
    return Grade(passed, float(passed), response, tuple(checks), None, fields)


def refuse_a_page(content: bytes) -> None:
    """Raise `Ungraded` for a web page or JSON in place of media: that comes from a proxy, not from the model."""
    if re.match(rb"""\s*(?:<[!?a-zA-Z]|\{\s*")""", content):
        raise Ungraded("garbage", f"The reply holds no media: it starts with {content[:120]!r}")


def schema_of(modalities: Sequence[type[FileModality[Any, Any]]]) -> dict[str, Any]:
    models = dict.fromkeys(model for modality in modalities for model in (modality.case_type, modality.options_type))
    references, schema = models_json_schema([(model, "validation") for model in models])
    forms: list[dict[str, Any]] = []
    for modality in modalities:
        schema["$defs"][modality.case_type.__name__].pop("required", None)  # `defaults` may supply any field.
        case = references[modality.case_type, "validation"]
        cases = {"type": "array", "minItems": 1, "items": case}
        fields = {"modality": {"const": modality.name}, "defaults": case, "cases": cases}
        forms += [
            cases,
            {**references[modality.options_type, "validation"], "required": ["cases"], "properties": fields},
        ]
    return {"$schema": "https://json-schema.org/raw/2020-12/schema", "title": "Suite", "anyOf": forms, **schema}
