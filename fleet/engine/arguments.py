"""From options as people give them, on the command line or in Python, to checked `BenchOptions`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from fleet.cluster.ranges import parse_vmids
from fleet.engine.options import BenchOptions
from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import Selection, Settings
from fleet.results.stored import RESULTS

RecordT = TypeVar("RecordT", bound=Record)
Vmids = str | int | Iterable[int] | None


def options_from(
    suite: str | Path | Sequence[str | Path],
    *,
    vmids: Vmids = None,
    hosts: str | None = None,
    local: int | None = None,
    inventory: str | Path | None = None,
    sandboxes: Vmids = None,
    user: str | None = None,
    private_key: str | Path | None = None,
    endpoint: str | None = None,
    model: str | Sequence[str] = (),
    out: str | Path = RESULTS,
    label: str | None = None,
    historical_metrics_file: str | Path | None = None,
    **settings: Any,
) -> BenchOptions:
    """`settings` are the fields of `Settings`."""
    if unknown := settings.keys() - Settings.model_fields.keys():
        raise InputError(f"There is no option {min(unknown)!r}. The settings are {', '.join(Settings.model_fields)}.")
    if historical_metrics_file:
        settings["historical_metrics"] = _earlier_metrics(Path(historical_metrics_file))
    selection = {
        "vmids": _vmids(vmids),
        "sandboxes": _vmids(sandboxes),
        "hosts": hosts,
        "local": local,
        "user": user,
        "inventory": inventory and str(inventory),
        "private_key": private_key and str(private_key),
    }
    return BenchOptions(
        suites=[suite] if isinstance(suite, str | Path) else list(suite),
        selection=_checked(Selection, selection),
        settings=_checked(Settings, settings),
        endpoint=endpoint,
        models=[model] if isinstance(model, str) else list(model),
        out=Path(out).expanduser(),
        label=label,
    )


def _vmids(given: Vmids) -> tuple[int, ...]:
    if given is None:
        return ()
    return parse_vmids(str(given) if isinstance(given, str | int) else ",".join(map(str, given)))


def _checked(model: type[RecordT], values: Mapping[str, Any]) -> RecordT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        option = "--" + str(first["loc"][0]).replace("_", "-")
        raise InputError(f"{option} {first['msg'].removeprefix('Input ')}; it is {first['input']}.") from None


def _earlier_metrics(path: Path) -> dict[str, float]:
    """A mapping of figures, or an earlier result of one agent."""
    from fleet.suite.documents import read_document

    document = read_document(path)
    if isinstance(document, dict) and isinstance(document.get("hosts"), list):
        if len(document["hosts"]) != 1:
            raise InputError(f"{path} has several agents. Give one agent's hosts/HOST/result.json from its run folder.")
        document = document["hosts"][0]
    if isinstance(document, dict) and isinstance(document.get("metrics"), dict):
        document = document["metrics"]
    figures = {}
    for name, value in document.items() if isinstance(document, dict) else ():
        try:
            figures[str(name)] = float(value)
        except (TypeError, ValueError):
            continue  # Such files often carry a model's name or a date too.
    if not figures:
        raise InputError(f'{path} holds no figures. Write them as {{"mrr": 0.71, "ndcg_at_10": 0.74}}.')
    return figures
