"""An experiment's folder, and the `plan.json` that is written there before anything runs."""

from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import FORMAT_VERSION

EXPERIMENTS = "experiments"
EXPERIMENT = "experiment.json"
VERDICT = "compare.json"
PLAN = "plan.json"
ARMS = ("baseline", "candidate")


class StoredPlan(Record):
    """What is needed to finish the experiment, or to decide it again. It never holds a secret."""

    schema_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    name: str
    hypothesis: str
    timestamp: str
    suites: tuple[str, ...]
    baseline: dict[str, Any]
    candidate: dict[str, Any]
    qc: tuple[str, ...]
    qc_timeout: float
    qc_folder: Path
    max_cost_per_pass: float | None
    risks: tuple[str, ...] = ()


def read_stored(folder: Path) -> StoredPlan:
    path = folder / PLAN
    if not path.is_file():
        raise InputError(f"{folder} has no {PLAN}. Give an experiment file, or the folder of one experiment.")
    try:
        return StoredPlan.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
        raise InputError(f"{path} is damaged, or from a newer fleet: {cause}.") from None
