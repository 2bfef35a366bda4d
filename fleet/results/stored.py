"""Opening a stored run, however the user names it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName, RunConfig
from fleet.results.rows import ROW_TYPES, Row
from fleet.results.summary import Summary, result_type

CONFIG = "config.json"
RESULTS = Path("results")


@dataclass(frozen=True)
class Run:
    """A run's result. `rows` can be walked any number of times, and may be read from disk each time."""

    summary: Summary
    rows: Iterable[Row]
    folder: Path

    @property
    def path(self) -> Path:
        return result_path(self.folder)


class _Header(Record):
    schema_version: int
    modality: ModalityName


def result_path(folder: Path) -> Path:
    """The merged result lies beside its run folder."""
    return folder.with_name(folder.name + ".json")


def load(run: str | Path, out: Path = RESULTS) -> Run:
    """Open a result file, its run folder, `latest`, `latest:SUITE` or a label, looking for the last three in `out`."""
    folder = locate(run, out)
    path = result_path(folder)
    if not path.is_file():
        raise InputError(f"{folder} has no result yet. Finish it with: fleet resume {folder}")
    content = path.read_bytes()
    try:
        header = _Header.model_validate_json(content)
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


def locate(run: str | Path, out: Path = RESULTS) -> Path:
    """The run folder that `run` names."""
    path = Path(run).expanduser()
    if path.is_file():
        if path.name == "latest-summary.json":
            return locate("latest", path.parent)
        return path.with_suffix("")
    if (path / CONFIG).is_file():
        return path.resolve() if path.name in ("", "..") else path
    name = str(run)
    for folder in newest_first(out):
        if name == "latest" or name in (f"latest:{folder.parent.name}", folder.name):
            return folder
    for folder in newest_first(out):
        config = load_config(folder)
        if name in (config.label, config.run_id, f"latest:{config.suite}"):
            return folder
    raise InputError(
        f"No run {name!r}: it is not a result file or a run folder, and nothing in {out} matches it. "
        "Give a path, `latest`, `latest:SUITE` or a label, and --out if the results are elsewhere."
    )


def locate_all(run: str | Path, out: Path = RESULTS) -> list[Path]:
    """Every run folder that `run` names."""
    return [locate(run, out)]


def newest_first(out: Path) -> Iterator[Path]:
    """The run folders under `out`, by the time at which they were started."""
    for day in sorted(out.glob("????-??-??"), reverse=True):
        configs = day.glob(f"*/*/{CONFIG}")
        yield from sorted((c.parent for c in configs), key=lambda f: load_config(f).timestamp, reverse=True)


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
