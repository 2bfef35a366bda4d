"""Opening what the user names: fleet's runs, a Harbor job, or one agent of either."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fleet.analysis.wording import some
from fleet.errors import InputError
from fleet.results.history import suites_left_out
from fleet.results.naming import UnknownRun
from fleet.results.rows import Row
from fleet.results.stats import AgentStats
from fleet.results.stored import RESULTS, Run, load_folder, locate, locate_all
from fleet.results.summary import HostSummary, Result


def open_run(name: str | Path, out: Path = RESULTS) -> Run:
    """The one run that `name` stands for. A label that covers several is refused; `latest` is the newest run."""
    return _open(str(name), lambda whole: [locate(whole, out)])[0]


def open_runs(name: str | Path, out: Path = RESULTS) -> list[Run]:
    """Every run that `name` stands for, oldest first. `NAME@AGENT` narrows each of them to that agent."""
    return _open(str(name), lambda whole: locate_all(whole, out))


def without_repeats(runs: Iterable[Run]) -> list[Run]:
    """A run may be named twice: by its file and its folder in a shell pattern, or by its label and as `latest`."""
    return list({(run.folder.resolve(), *(host.agent for host in run.summary.hosts)): run for run in runs}.values())


def _open(name: str, find: Callable[[str], list[Path]]) -> list[Run]:
    try:
        return _open_whole(name, find)
    except UnknownRun:
        if "@" not in name[1:]:
            raise
    # Both a path and a model's name may hold `@`.
    splits = [(name[:at], name[at + 1 :]) for at in range(1, len(name)) if name[at] == "@"]
    whole, agent = next((split for split in reversed(splits) if _is_path(split[0])), splits[0])
    runs = _open_whole(whole, find)
    if _is_path(whole):  # The runs in a results folder need not all have the same agents.
        runs = [run for run in runs if _hosts_named(run, agent)] or runs
    return [only(run, agent) for run in runs]


def _is_path(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))


def _open_whole(name: str, find: Callable[[str], list[Path]]) -> list[Run]:
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path / "result.json") and not (path / "hosts").is_dir():
        from fleet.tasks.harbor_job import is_job, read_job

        if is_job(path):
            return [read_job(path)]
    runs = [load_folder(folder) for folder in find(name)]
    if runs[0].summary.label in (name, re.sub(r"~[0-9]+$", "", name)) and not _is_path(name):
        left_out = suites_left_out([run.folder for run in runs])
        return [replace(run, suites_left_out=left_out) for run in runs]
    return runs


def left_out_warnings(runs: Iterable[Run]) -> Iterator[str]:
    """A label means only its newest command, which a user who ran one suite at a time may not expect."""
    for label, suites in dict.fromkeys((run.summary.label, run.suites_left_out) for run in runs):
        if suites:
            yield (
                f"The label {label!r} means one command, so this leaves out {some(suites, 20)}, which it had in "
                "earlier commands. To cover every suite, run them in one command with several --suite."
            )


def is_foreign(run: Run) -> bool:
    """Whether Harbor wrote this run, in which case it has no manifest."""
    if run.summary.modality != "task" or run.path.is_file():
        return False
    from fleet.tasks.harbor_job import is_job

    return is_job(run.folder)


def only(run: Run, wanted: str) -> Run:
    """The rows and totals of one agent of `run`, named by its name, host, VMID or model."""
    chosen = _hosts_named(run, wanted)
    if not chosen:
        known = some([host.agent for host in run.summary.hosts], 30)
        raise InputError(f"{run.folder} has no agent {wanted!r}. It has {known}.")
    rows = _RowsOf(run.rows, frozenset(host.agent for host in chosen))
    stats = AgentStats()
    for row in rows:
        stats.add(row)
    models, endpoints = {host.model for host in chosen}, {host.profile.endpoint for host in chosen}
    fields = stats.totals() | {
        "hosts": tuple(chosen),
        "status": "complete" if all(host.status == "complete" for host in chosen) else run.summary.status,
        "model": models.pop() if len(models) == 1 else None,
        "endpoint": endpoints.pop() if len(endpoints) == 1 else None,
    }
    if isinstance(run.summary, Result):
        fields["results"] = tuple(rows)
    summary = run.summary.model_copy(update=fields)
    return replace(run, summary=summary, rows=rows, all_hosts=run.all_hosts or run.summary.hosts)


def _hosts_named(run: Run, wanted: str) -> list[HostSummary]:
    hosts = run.summary.hosts
    chosen = [h for h in hosts if h.agent == wanted] or [h for h in hosts if wanted in (h.host, str(h.vmid), h.model)]
    if run.summary.settings.shard:
        return [host for host in hosts if any(host.profile == one.profile for one in chosen)]
    return chosen


def rows_of_case(run: Run, case_id: str, agent: str | None) -> list[Row]:
    rows = [row for row in (only(run, agent) if agent else run).rows if row.id == case_id]
    if not rows:
        known = list(dict.fromkeys(row.id for row in run.rows))
        raise InputError(f"{run.folder} has no case {case_id!r}. It has {some(known)}.")
    return rows


def find_row(run: Run, case_id: str, agent: str | None, attempt: int | None) -> Row:
    """The one row that these name. The agent and the attempt may be left out where there is only one."""
    rows = rows_of_case(run, case_id, agent)
    if len(agents := list(dict.fromkeys(row.agent for row in rows))) > 1:
        raise InputError(f"Several agents answered {case_id!r}: {some(agents, 30)}. Choose one with --agent.")
    chosen = [row for row in rows if attempt in (None, row.attempt)]
    if len(chosen) != 1:
        raise InputError(f"{agents[0]} has attempts 1 to {len(rows)} at {case_id!r}. Choose one with --attempt.")
    return chosen[0]


@dataclass(frozen=True)
class _RowsOf:
    rows: Iterable[Row]
    agents: frozenset[str]

    def __iter__(self) -> Iterator[Row]:
        return (row for row in self.rows if row.agent in self.agents)
