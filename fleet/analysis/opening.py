"""Opening what the user names: a run of fleet's, a job of Harbor's, or one agent of either."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fleet.analysis.wording import some
from fleet.errors import InputError
from fleet.results.rows import Row
from fleet.results.stored import CONFIG, RESULTS, Run, load


def open_run(name: str | Path, out: Path = RESULTS) -> Run:
    """`RUN` as `fleet.results.stored.load` takes it, or a Harbor job folder; `RUN@AGENT` is one agent of it."""
    whole, at, agent = str(name).rpartition("@")
    try:
        return _open_whole(name, out)
    except InputError:
        if not (whole and at) or Path(name).exists():
            raise
    return only(open_run(whole, out), agent)


def _open_whole(name: str | Path, out: Path) -> Run:
    path = Path(name).expanduser()
    if path.is_dir() and not (path / "hosts").is_dir():
        from fleet.tasks.harbor_job import is_job, read_job

        if is_job(path):
            return read_job(path)
    # An arm of an experiment is a results folder of its own.
    inside = sorted(config.parent for config in path.glob(f"????-??-??/*/*/{CONFIG}"))
    if len(inside) > 1:
        raise InputError(f"{path} holds {len(inside)} runs. Name one of them, such as {inside[-1]}")
    return load(inside[0] if inside else name, out)


def is_foreign(run: Run) -> bool:
    """Whether Harbor wrote it, so that it has no manifest of fleet's."""
    if run.summary.modality != "task" or run.path.is_file():
        return False
    from fleet.tasks.harbor_job import is_job

    return is_job(run.folder)


def only(run: Run, wanted: str) -> Run:
    """The part of `run` that belongs to an agent, named by its name, host, VMID or model."""
    hosts = run.summary.hosts
    chosen = [h for h in hosts if h.agent == wanted] or [h for h in hosts if wanted in (h.host, str(h.vmid), h.model)]
    if not chosen:
        raise InputError(f"{run.folder} has no agent {wanted!r}. It has {some([h.agent for h in hosts], 30)}.")
    if run.summary.settings.shard:
        chosen = [host for host in hosts if any(host.profile == one.profile for one in chosen)]
    status = "complete" if all(host.status == "complete" for host in chosen) else run.summary.status
    summary = run.summary.model_copy(update={"hosts": tuple(chosen), "status": status})
    return replace(run, summary=summary, rows=_RowsOf(run.rows, frozenset(host.agent for host in chosen)))


def rows_of_case(run: Run, case_id: str, agent: str | None) -> list[Row]:
    rows = [row for row in (only(run, agent) if agent else run).rows if row.id == case_id]
    if not rows:
        known = list(dict.fromkeys(row.id for row in run.rows))
        raise InputError(f"{run.folder} has no case {case_id!r}. It has {some(known)}.")
    return rows


def find_row(run: Run, case_id: str, agent: str | None, attempt: int | None) -> Row:
    """The one row meant. The agent and the attempt may be left out where there is only one."""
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
