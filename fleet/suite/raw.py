"""A suite file that has been read but not yet validated, and the messages for what is wrong with it."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName
from fleet.suite import format_1
from fleet.suite.assets import Assets
from fleet.suite.documents import hash_before_reading, read_document
from fleet.suite.model import Case, Suite
from fleet.suite.params import read_params
from fleet.suite.scalars import NonEmptyStr, Text, YamlRoot, as_list
from fleet.suite.unknown_fields import case_field_problem, is_own_data, suite_field_problem

MAX_CASES = 1_000_000
_MAX_PROBLEMS = 10
_MERGED_DEFAULTS = ("code", "judge", "params", "metadata")
_STRUCTURE = ("cases", "defaults", "modality")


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
"""Gives the names of the checks that other packages add. It is slow, so it is called only for an unknown field."""


@dataclass(frozen=True)
class RawSuite:
    path: Path
    modality: Any
    """As the file gives it, until `load_suite` has put the modality's name here."""
    header: Mapping[str, Any]
    """The fields beside `cases`, `defaults` and `modality`."""
    cases: Sequence[dict[str, Any]]
    """With the suite's defaults filled in."""
    assets: Assets
    file_hash: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    anchored: Collection[str] = ()
    """The fields of `header` that YAML aliases refer to. They may have any name, since their content is used."""

    @property
    def is_format_1(self) -> bool:
        return self.assets.format_version == 1

    def options(self, model: type[OptionsT], case_model: type[FileCase]) -> OptionsT:
        """The suite-level fields."""
        known = format_1.SUITE_FIELDS[self.modality] if self.is_format_1 else model.model_fields.keys()
        for name in self.header:
            own = is_own_data(name) or name in ("metadata", "$schema")
            template = name in self.anchored and name not in case_model.model_fields
            if not (name in known or own or template or self.is_format_1):
                problem = suite_field_problem(name, _fields_of(case_model), {*known, *_STRUCTURE})
                raise InputError(f"{self.path}: {problem}.")
        try:
            given = {name: value for name, value in self.header.items() if name in known}
            return model.model_validate(given, context=self.assets)
        except ValidationError as error:
            raise InputError(f"{self.path}: {explain(error)}.") from None

    def parse(
        self, model: type[CaseT], extensions: Extensions = tuple, options_model: type[Options] = Options
    ) -> list[CaseT]:
        """The cases. Fields that `extensions` names go to `extra_checks`, and the author's own to `metadata`."""
        known = set(format_1.CASE_FIELDS[self.modality]) if self.is_format_1 else _fields_of(model)
        unknown = set(self.defaults).union(*self.cases) - known
        added = unknown.intersection(extensions()) if unknown else set()
        own = unknown - added if self.is_format_1 else set(filter(is_own_data, unknown - added))
        refused = unknown - added - own

        def refuse_unknown(fields: Mapping[str, Any]) -> None:
            for name in fields:
                if name in refused:
                    suite_fields = {*options_model.model_fields, *_STRUCTURE}
                    raise ValueError(case_field_problem(name, {*known, *extensions()}, suite_fields))

        def prepare(fields: dict[str, Any]) -> dict[str, Any]:
            if unknown:
                refuse_unknown(fields)
                fields = self._regroup(fields, own, added)
            return _with_params_read(fields) if "params" in fields and not self.is_format_1 else fields

        try:
            prepare(dict(self.defaults))
        except ValueError as error:
            raise InputError(f'{self.path}, "defaults": {error}.') from None
        return self._validate(model, prepare)

    def _regroup(self, fields: Mapping[str, Any], own: Set[str], added: Set[str]) -> dict[str, Any]:
        """Move the fields named in `own` under `metadata`, and those in `added` under `extra_checks`."""
        moved = {name: value for name, value in fields.items() if name in own}
        metadata = fields.get("metadata", {})
        if isinstance(metadata, dict):
            clashes = [name for name in moved if metadata.get(name, moved[name]) != moved[name]]
            if clashes and not self.is_format_1:
                raise ValueError(f'"{clashes[0]}" is given both beside and inside "metadata"; remove one of the two')
            metadata = moved | metadata
        kept = {name: value for name, value in fields.items() if name not in own and name not in added}
        checks = {name: fields[name] for name in sorted(added & fields.keys())}
        return kept | {"metadata": metadata} | ({"extra_checks": checks} if checks else {})

    def _validate(self, model: type[CaseT], prepare: Callable[[dict[str, Any]], dict[str, Any]]) -> list[CaseT]:
        cases: list[CaseT] = []
        problems: list[str] = []
        positions: dict[str, int] = {}
        for position, fields in enumerate(self.cases, 1):
            try:
                case = model.model_validate(prepare(fields), context=self.assets)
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
    """A hash of what the records mean, so that a file's encoding, layout and line ends do not change it."""
    digest = hashlib.sha256(modality.encode())
    for record in records:
        digest.update(record.__pydantic_serializer__.to_json(record, exclude_defaults=True))
    return digest.hexdigest()


def read_raw_suite(path: Path, format_version: int = FORMAT_VERSION) -> RawSuite:
    file_hash = hash_before_reading(path)
    document = read_document(path, format_version)
    if isinstance(document, dict) and "cases" not in document:
        # PowerShell's ConvertTo-Json writes a list of one case as the case alone.
        if not document.keys() & {"prompt", "messages", "audio"}:
            raise InputError(f'{path} has no "cases". A suite is a list of cases, or an object that holds one there.')
        document = [document]
    if not isinstance(document, dict | list):
        raise InputError(f'{path} is not a suite: that is a list of cases, or an object that holds one in "cases".')
    header: dict[str, Any] = dict(_without_nulls(document)) if isinstance(document, dict) else {"cases": document}
    listed = as_list(header.pop("cases", []))
    defaults = header.pop("defaults", {})
    if not isinstance(defaults, dict) or "id" in defaults:
        raise InputError(f'{path}: "defaults" must be an object of case fields other than "id".')
    if not listed:
        raise InputError(f"{path} has no cases. Add at least one.")
    if len(listed) > MAX_CASES:
        raise InputError(f"{path} has more than {MAX_CASES:,} cases. Split it.")
    mergeable = format_1.MERGED_DEFAULTS if format_version == 1 else _MERGED_DEFAULTS
    merged = [name for name in mergeable if isinstance(defaults.get(name), dict)]
    cases = []
    for position, own in enumerate(listed, 1):
        if not isinstance(own, dict):
            raise InputError(f'{path}, case {position}: a case must be an object, such as {{"id": …, "prompt": …}}.')
        fields = _without_nulls(defaults | own)
        fields.setdefault("id", f"case-{position}")
        for name in merged:
            if isinstance(own.get(name), dict):
                fields[name] = defaults[name] | own[name]
        cases.append(fields)
    assets = Assets(path.absolute().parent, format_version)
    anchored = document.anchored if isinstance(document, YamlRoot) else ()
    modality = header.pop("modality", None)
    return RawSuite(path, modality, header, cases, assets, file_hash, _without_nulls(defaults), anchored)


def explain(error: ValidationError) -> str:
    """pydantic's first three complaints, in plain words."""
    causes = []
    for fault in error.errors(include_url=False)[:3]:
        where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        cause = {"missing": "is missing", "extra_forbidden": "is not a known field; check its spelling"}.get(
            fault["type"], fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        )
        causes.append(f'"{where}" {cause}' if where else cause)
    return "; ".join(causes)


def _fields_of(model: type[FileCase]) -> set[str]:
    """The fields that a suite file may give."""
    return {info.alias or name for name, info in model.model_fields.items()} - {"extra_checks"}


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None} if None in fields.values() else fields


def _with_params_read(fields: dict[str, Any]) -> dict[str, Any]:
    try:
        return fields | {"params": read_params(fields["params"])}
    except ValueError as error:
        raise ValueError(f'"params" {error}') from None
