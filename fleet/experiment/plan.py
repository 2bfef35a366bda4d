"""An experiment file: a hypothesis, suites, a baseline and one change."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from fleet.agents.profile import ProfileVariables
from fleet.agents.written_keys import has_key, keys_in_environment
from fleet.analysis.gate.variables import counted_among
from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import Settings, TaskAgent
from fleet.suite.documents import read_document
from fleet.suite.params import is_known_param
from fleet.suite.raw import explain
from fleet.suite.scalars import (
    Amount,
    Count,
    NonEmptyStr,
    Numeric,
    SuiteRecord,
    Texts,
    as_list,
    as_text,
)
from fleet.suite.spelling import near_miss
from fleet.wire.endpoint import parse_endpoint

_OTHER_NAMES = {"suite": "suites", "candidate": "change", "qc_commands": "qc", "id": "name"}

Vmids = Annotated[NonEmptyStr, BeforeValidator(lambda value: ",".join(str(as_text(item)) for item in as_list(value)))]


def _with_known_names(fields: Any, model: type[Record], names: dict[str, str]) -> Any:
    """`fields` with the alternative spellings in `names` replaced. An unknown or repeated field is refused."""
    if not isinstance(fields, dict):
        raise ValueError("must be an object, such as {model: qwen3-8b}")
    found = {}
    for written, value in fields.items():
        name = names.get(written) or str(written)
        if name in found:
            raise ValueError(f'gives "{name}" twice, once as "{written}"')
        if name not in model.model_fields:
            meant = near_miss(name, model.model_fields)
            known = f'write "{meant}"' if meant else f"the fields are {', '.join(model.model_fields)}"
            raise ValueError(f'has no field "{written}"; {known}')
        found[name] = value
    return found


class ProfileFields(ProfileVariables):
    """An arm's part of a profile, written with or without the `fleet_` prefix. The inventory gives the rest."""

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            for name in map(str, fields):
                if name not in cls.model_fields and is_known_param(name):
                    raise ValueError(f'has no field "{name}"; write params: {{{name}: ...}}')
        return _with_known_names(fields, cls, {f"fleet_{name}": name for name in cls.model_fields})

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set}

    def public(self) -> dict[str, Any]:
        """Without the credentials that the endpoint's URL may hold."""
        return self.given() | ({"endpoint": parse_endpoint(self.endpoint).url} if self.endpoint else {})


class CostBudget(SuiteRecord):
    max_cost_per_pass: Amount | None = None


class ExperimentPlan(SuiteRecord):
    name: NonEmptyStr
    hypothesis: NonEmptyStr
    suites: Annotated[Texts, Field(min_length=1)]
    baseline: ProfileFields = ProfileFields()
    change: ProfileFields
    repeats: Annotated[Count, Field(le=1000)] = 3
    qc: Texts = ()
    qc_timeout: Annotated[float, Field(gt=0), Numeric] = 600
    budget: Annotated[CostBudget, BeforeValidator(lambda v: v if isinstance(v, dict) else {"max_cost_per_pass": v})] = (
        CostBudget()
    )

    inventory: NonEmptyStr | None = None
    vmids: Vmids | None = None
    hosts: NonEmptyStr | None = None
    local: Annotated[Count, Field(le=128)] | None = None
    sandboxes: Vmids | None = None

    timeout: Annotated[float, Field(gt=0, le=86400), Numeric] | None = None
    concurrency: Annotated[Count, Field(le=1024)] | None = None
    max_retries: Annotated[int, Field(ge=0, le=20), Numeric] | None = None
    stream: bool | None = None
    shard: bool | None = None
    mix_models: bool | None = None
    agent: TaskAgent | None = None
    max_steps: Annotated[Count, Field(le=10_000)] | None = None
    max_task_tokens: Count | None = None
    judge_model: NonEmptyStr | None = None
    stt_model: NonEmptyStr | None = None
    vision_model: NonEmptyStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, fields: dict[str, Any]) -> Any:
        fields = {name: value for name, value in fields.items() if value is not None}
        if "max_cost_per_pass" in fields and "budget" not in fields:
            fields["budget"] = fields.pop("max_cost_per_pass")
        return _with_known_names(fields, cls, _OTHER_NAMES)

    def settings(self) -> Settings:
        return Settings(**{name: value for name, value in self if name in Settings.model_fields and value is not None})

    def candidate(self) -> ProfileFields:
        """The baseline with the change made. A changed parameter leaves the others as they are."""
        fields = self.baseline.given() | self.change.given()
        if "params" in fields:
            fields["params"] = self.baseline.params | self.change.params
        return ProfileFields(**fields)

    def variables(self) -> list[str]:
        """The variables that differ between the arms, counted as the gate will count them."""
        before, after = (
            {**{f"params.{name}": value for name, value in arm.params.items()}, **arm.given(), "params": None}
            for arm in (self.baseline, self.candidate())
        )
        unset = object()
        changed = [name for name, value in after.items() if before.get(name, unset) != value]
        return counted_among([name for name in changed if name not in ("api_key_env", "version_command")])


def read_plan(path: Path) -> ExperimentPlan:
    document = read_document(path)
    if not isinstance(document, dict):
        raise InputError(f'{path} is not an experiment: that is an object with "hypothesis", "suites" and "change".')
    try:
        named = document.get("name") is not None or document.get("id") is not None
        plan = ExperimentPlan.model_validate(document if named else document | {"name": path.stem})
    except ValidationError as error:
        cause = explain(error)
        raise InputError(f"{path}{':' if cause.startswith(chr(34)) else ''} {cause}.") from None
    if not plan.variables():
        raise InputError(f'{path}: "change" changes nothing. Give it one field that differs from the baseline.')
    # These are stored in plan.json before anything else has looked at them.
    for arm in (plan.baseline, plan.candidate()):
        arm.refuse_keys(parse_endpoint(arm.endpoint) if arm.endpoint else None)
    if any(has_key(command, keys_in_environment()) for command in plan.qc):
        raise InputError(f'{path}: a "qc" command holds a key, which would be stored. Write "$NAME" and export it.')
    return plan
