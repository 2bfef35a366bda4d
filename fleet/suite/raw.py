"""A suite file between reading and checking, and the messages for what is wrong with it."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import ModalityName
from fleet.suite.assets import Assets
from fleet.suite.documents import hash_before_reading, read_document
from fleet.suite.model import Case, Suite
from fleet.suite.scalars import NonEmptyStr, Text, as_list
from fleet.suite.spelling import HOME_OF, near_miss

MAX_CASES = 1_000_000
_MAX_PROBLEMS = 10
_MERGED_DEFAULTS = ("code", "judge", "params")
# In the wrong modality these would be kept as metadata, and the case would pass without them.
_DECISIVE = frozenset(
    {
        *("expected_contains", "expected_all_contains", "forbidden_contains", "exact_match", "regex_match"),
        *("expected_number", "json_schema", "tool_call", "judge", "image"),
        *("images", "max_cer", "audio", "max_wer", "relevant"),
        *("questions", "corpus", "voices"),
    }
)


class FileCase(Case):
    """A case as a suite file gives it."""

    id: NonEmptyStr
    category: Text | None = None
    priority: Text | None = None

    @field_validator("priority")
    @classmethod
    def _canonical(cls, priority: str | None) -> str | None:
        """The gate looks for `P0`, and must not miss `p0` or `0`."""
        level = re.fullmatch(r"\s*[pP]?([0-9])\s*", priority or "")
        return f"P{level[1]}" if level else priority


class Options(Record):
    """The fields beside `cases`."""

    version: Text | None = None
    description: Text | None = None


CaseT = TypeVar("CaseT", bound=FileCase)
OptionsT = TypeVar("OptionsT", bound=Options)
Extensions = Callable[[], Collection[str]]


@dataclass(frozen=True)
class RawSuite:
    path: Path
    modality: Any
    header: Mapping[str, Any]
    cases: Sequence[dict[str, Any]]
    """With the suite's defaults filled in."""
    assets: Assets
    file_hash: str = ""

    def options(self, model: type[OptionsT], case_model: type[FileCase]) -> OptionsT:
        for name in self.header.keys() - model.model_fields.keys():
            if name in case_model.model_fields and name not in FileCase.model_fields:
                raise InputError(f'{self.path}: "{name}" belongs to a case. Move it into one, or into "defaults".')
            if problem := _misplaced(name, {*model.model_fields, "cases", "defaults", "modality"}):
                raise InputError(f"{self.path}: {problem}.")
        try:
            return model.model_validate(self.header, context=self.assets)
        except ValidationError as error:
            raise InputError(f"{self.path}: {explain(error)}.") from None

    def parse(self, model: type[CaseT], extensions: Extensions = tuple) -> list[CaseT]:
        """The cases. Fields that `extensions` names go to `extra_checks`, other unknown ones to `metadata`."""
        known = frozenset(model.model_fields) - {"extra_checks"}
        unknown = set[str]().union(*self.cases) - known
        added = unknown.intersection(extensions()) if unknown else set()
        misplaced = {name: _misplaced(name, {*known, *extensions()}) for name in unknown - added}
        cases: list[CaseT] = []
        problems: list[str] = []
        positions: dict[str, int] = {}
        for position, fields in enumerate(self.cases, 1):
            try:
                if unknown:
                    fields = _sort_fields(fields, added, misplaced)
                case = model.model_validate(fields, context=self.assets)
                if (first := positions.setdefault(case.id, position)) != position:
                    raise ValueError(f"cases {first} and {position} have the same id; give each its own")
                cases.append(case)
            except ValueError as error:
                cause = explain(error) if isinstance(error, ValidationError) else error
                problems.append(f"{self.path}, case {str(fields['id'])[:80].strip() or position}: {cause}.")
                if len(problems) == _MAX_PROBLEMS:
                    problems.append("Later cases were not checked.")
                    break
        if problems:
            raise InputError("\n".join(problems))
        return cases

    def finish(self, modality: ModalityName, cases: Sequence[CaseT], options: Options) -> Suite[CaseT]:
        digest = digest_of(modality, options, *cases)
        files = {self.path.name: self.path, **self.assets.files}
        hashes = {self.path.name: self.file_hash, **self.assets.hashes}
        return Suite(self.path, modality, cases, digest, files, options, hashes)


def digest_of(modality: str, *records: BaseModel) -> str:
    """Of what the records mean, so that a file's encoding, layout and line ends do not change it."""
    digest = hashlib.sha256(modality.encode())
    for record in records:
        digest.update(record.__pydantic_serializer__.to_json(record, exclude_defaults=True))
    return digest.hexdigest()


def read_raw_suite(path: Path) -> RawSuite:
    file_hash = hash_before_reading(path)
    document = read_document(path)
    if isinstance(document, dict) and "cases" not in document:
        # PowerShell's ConvertTo-Json writes a list of one case as the case alone.
        if not document.keys() & {"prompt", "messages", "audio"}:
            raise InputError(f'{path} has no "cases". A suite is a list of cases, or an object that holds one there.')
        document = [document]
    if not isinstance(document, dict | list):
        raise InputError(f'{path} is not a suite: that is a list of cases, or an object that holds one in "cases".')
    header: dict[str, Any] = _given(document) if isinstance(document, dict) else {"cases": document}
    listed = as_list(header.pop("cases", []))
    defaults = header.pop("defaults", {})
    if not isinstance(defaults, dict) or "id" in defaults:
        raise InputError(f'{path}: "defaults" must be an object of case fields other than "id".')
    if not listed:
        raise InputError(f"{path} has no cases. Add at least one.")
    if len(listed) > MAX_CASES:
        raise InputError(f"{path} has more than {MAX_CASES:,} cases. Split it.")
    shared = [name for name in _MERGED_DEFAULTS if isinstance(defaults.get(name), dict)]
    cases = []
    for position, own in enumerate(listed, 1):
        if not isinstance(own, dict):
            raise InputError(f'{path}, case {position}: a case must be an object, such as {{"id": …, "prompt": …}}.')
        fields = _given(defaults | own)
        fields.setdefault("id", f"case-{position}")
        for name in shared:
            if isinstance(own.get(name), dict):
                fields[name] = defaults[name] | own[name]
        cases.append(fields)
    return RawSuite(path, header.pop("modality", None), header, cases, Assets(path.absolute().parent), file_hash)


def explain(error: ValidationError) -> str:
    causes = []
    for fault in error.errors(include_url=False)[:3]:
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        cause = {"missing": "is missing", "extra_forbidden": "is not a known field; check its spelling"}.get(
            fault["type"], fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        )
        causes.append(f'"{place}" {cause}' if place else cause)
    return "; ".join(causes)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None} if None in fields.values() else fields


def _misplaced(name: str, known: Collection[str]) -> str | None:
    if name in _DECISIVE:
        return f'"{name}" has no meaning here; remove it, or correct the suite\'s "modality"'
    if HOME_OF.get(name) in known:
        return f'"{name}" belongs inside "{HOME_OF[name]}"; move it there'
    if meant := near_miss(name, known):
        return f'"{name}" is not a known field; write "{meant}", or move it into "metadata" if it is your own'
    return None


def _sort_fields(fields: dict[str, Any], added: set[str], misplaced: Mapping[str, str | None]) -> dict[str, Any]:
    own = {name: value for name, value in fields.items() if name in misplaced}
    for name in own:
        if misplaced[name]:
            raise ValueError(misplaced[name])
    metadata = fields.get("metadata", {})
    return fields | {
        "metadata": own | metadata if isinstance(metadata, dict) else metadata,
        "extra_checks": {name: fields[name] for name in sorted(added & fields.keys())},
    }
