"""Opening a stored run, however the user names it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName, RunConfig
from fleet.results.history import CONFIG, result_path
from fleet.results.naming import RESULTS, locate, locate_all
from fleet.results.rows import ROW_TYPES, Row
from fleet.results.summary import HostSummary, Summary, result_type

__all__ = [
    "CONFIG",
    "RESULTS",
    "Run",
    "load",
    "load_config",
    "load_folder",
    "locate",
    "locate_all",
    "refuse_newer",
    "result_path",
]


@dataclass(frozen=True)
class Run:
    """A run's result. `rows` can be walked any number of times, and may be read from disk each time."""

    summary: Summary
    rows: Iterable[Row]
    folder: Path
    all_hosts: tuple[HostSummary, ...] = ()
    """Every agent of the run, when `summary` and `rows` have been narrowed to some of them."""
    suites_left_out: tuple[str, ...] = ()
    """When it was opened by its label: the suites that only earlier commands ran under that label."""

    @property
    def path(self) -> Path:
        return result_path(self.folder)


class _ResultFormat(Record):
    schema_version: int
    modality: ModalityName


def load(run: str | Path, out: Path = RESULTS) -> Run:
    """Open the one run that `run` names. Labels and `latest` are looked up in `out`."""
    return load_folder(locate(run, out))


def load_folder(folder: Path) -> Run:
    """Open the result beside a run folder. The folder itself need not exist."""
    path = result_path(folder)
    if not path.is_file():
        raise InputError(f"{folder} has no result yet. Finish it with: fleet resume {folder}")
    content = path.read_bytes()
    try:
        header = _ResultFormat.model_validate_json(content)
        refuse_newer(path, header.schema_version)
        result = result_type(ROW_TYPES[header.modality]).model_validate_json(content)
    except ValidationError as error:
        raise _unreadable(path, error) from None
    return Run(result, result.results, folder)


def load_config(folder: Path) -> RunConfig:
    path = folder / CONFIG
    try:
        return RunConfig.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Give a run with its run folder beside it.") from None
    except ValidationError as error:
        raise _unreadable(path, error) from None


def refuse_newer(path: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}, and this fleet reads formats up to {FORMAT_VERSION}. Upgrade fleet."
        )


def _unreadable(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    if first["type"] != "json_invalid" and isinstance(document := json.loads(path.read_bytes()), dict):
        refuse_newer(path, document.get("schema_version"))
    where = ".".join(map(str, first["loc"])) or "the file"
    return InputError(f"{path} is not a file that fleet wrote, or is damaged: {where}: {first['msg']}.")
