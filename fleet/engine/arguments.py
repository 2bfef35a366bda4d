"""From options as people give them, on the command line or in Python, to checked `BenchOptions`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from fleet.cluster.ranges import parse_vmids
from fleet.engine.options import BenchOptions
from fleet.errors import InputError
from fleet.record import Record
from fleet.results.config import Playbook, Selection, Settings, TaskAgent
from fleet.results.stored import RESULTS

RecordT = TypeVar("RecordT", bound=Record)
Vmids = str | int | Iterable[int] | None


class BenchArguments(TypedDict, total=False):
    """The options of `fleet bench`, with underscores. Each may be left out."""

    vmids: Vmids
    """Agents by VMID, such as "200-204,210"."""
    hosts: str | None
    """Agents by Ansible pattern."""
    local: int | None
    """That many agents on this machine."""
    inventory: str | Path | None
    """Default: FLEET_INVENTORY, then inventory/hosts.yml."""
    sandboxes: Vmids
    """Where untrusted work runs. Default: the inventory's sandboxes, or bubblewrap."""
    user: str | None
    """The SSH user."""
    private_key: str | Path | None
    """The SSH key."""
    endpoint: str | None
    """The URL by which agents reach their models. Default: the inventory, then FLEET_ENDPOINT."""
    model: str | Sequence[str]
    """Overrides the inventory. With several, each is run on each host."""
    params: Mapping[str, Any]
    """Request parameters, such as {"temperature": 0.7}. They override each agent's fleet_params."""
    repeats: int
    """Attempts at each case."""
    max_retries: int
    """Further tries after an outage. A wrong answer is never retried."""
    timeout: float | None
    """Seconds that a model may take from its first token. Default: no limit while tokens come."""
    concurrency: int | None
    """Requests in flight over the whole fleet. Default: one for each agent."""
    mix_models: bool
    """Let the models on one endpoint run at once."""
    shard: bool
    """Split the cases among identical agents."""
    stream: bool
    """False asks for whole replies, which have no time to the first token."""
    agent: TaskAgent
    """Who works on tasks."""
    max_steps: int
    """The shell agent's steps in one task."""
    max_task_tokens: int
    """The shell agent's tokens in one task."""
    judge_model: str | None
    """The model for `judge` checks."""
    stt_model: str | None
    """The model that transcribes generated speech."""
    vision_model: str | None
    """The model that is asked about generated images."""
    chunk_seconds: float | None
    """Cut long audio at quiet points, to about this length."""
    embedding_dim: int | None
    """The vector size to insist on."""
    index_time_s: float | None
    """An indexing time that was measured elsewhere, to record."""
    historical_metrics: Mapping[str, float] | None
    """Earlier retrieval metrics, to show the differences from."""
    historical_metrics_file: str | Path | None
    """The same, from a file or an earlier result."""
    before: str | Path | None
    """An Ansible playbook to run on the chosen hosts first."""
    after: str | Path | None
    """An Ansible playbook to run on them at the end."""
    out: str | Path
    """The results folder."""
    label: str | None
    """A name by which other commands find the run."""


def options_from(suite: str | Path | Sequence[str | Path], **arguments: Unpack[BenchArguments]) -> BenchOptions:
    known = BenchArguments.__annotations__
    if unknown := arguments.keys() - known.keys():
        raise InputError(f"There is no option {min(unknown)!r}. The options are {', '.join(known)}.")
    settings = {name: value for name, value in arguments.items() if name in Settings.model_fields}
    if metrics_file := arguments.get("historical_metrics_file"):
        settings["historical_metrics"] = _earlier_metrics(Path(metrics_file))
    settings["playbooks"] = _playbooks(arguments.get("before"), arguments.get("after"))
    model = arguments.get("model", ())
    return BenchOptions(
        suites=[suite] if isinstance(suite, str | Path) else list(suite),
        selection=selection_from(**arguments),
        settings=validated(Settings, settings),
        endpoint=arguments.get("endpoint"),
        models=[model] if isinstance(model, str) else list(model),
        out=Path(arguments.get("out", RESULTS)).expanduser(),
        label=arguments.get("label"),
        params=arguments.get("params", {}),
    )


def selection_from(**arguments: Unpack[BenchArguments]) -> Selection:
    """The options that choose hosts, and say how to reach them."""
    given = {name: value for name, value in arguments.items() if name in Selection.model_fields and value is not None}
    given |= {name: str(given[name]) for name in ("inventory", "private_key") if name in given}
    given |= {"vmids": _vmids(arguments.get("vmids")), "sandboxes": _vmids(arguments.get("sandboxes"))}
    return validated(Selection, given)


def validated(model: type[RecordT], options: Mapping[str, Any]) -> RecordT:
    try:
        return model.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        option = "--" + str(first["loc"][0]).replace("_", "-")
        raise InputError(f"{option} {first['msg'].removeprefix('Input ')}; it is {first['input']}.") from None


def _vmids(given: Vmids) -> tuple[int, ...]:
    if given is None:
        return ()
    return parse_vmids(str(given) if isinstance(given, str | int) else ",".join(map(str, given)))


def _playbooks(before: str | Path | None, after: str | Path | None) -> list[Playbook]:
    if not (before or after):
        return []
    from fleet.hosts.playbooks import describe  # It loads a YAML parser.

    return [*([describe("before", before)] if before else []), *([describe("after", after)] if after else [])]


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
