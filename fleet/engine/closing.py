"""Writing a run's results. They follow from its configuration, its frozen suite and its journals alone."""

import itertools
from collections.abc import Sequence
from typing import Any

from fleet import __version__
from fleet.engine.book import Book
from fleet.engine.sitting import Sitting
from fleet.files import write_atomic
from fleet.modalities import verifier_of
from fleet.report.html import write_report
from fleet.results.cleanup import Cleanup
from fleet.results.journal import host_folder
from fleet.results.manifest import write_manifest
from fleet.results.row_buffer import AllRows
from fleet.results.stats import AgentStats
from fleet.results.stored import Run, result_path
from fleet.results.summary import HostSummary, Summary, Wave
from fleet.results.writing import write_result

_CLEANUP = "cleanup.json"


def write_results(book: Book) -> Run:
    """Give every attempt that still lacks one an error row, and write the results and the report."""
    for journal in book.journals.values():
        journal.seal()
    book.deal(())
    for sitting in book.sittings:
        sitting.settle(sitting.places, finally_=True)
        sitting.modality.conclude(book.folder, sitting.agent.name, sitting.spool)
    hosts = {sitting: _host_summary(book, sitting) for sitting in book.sittings}

    def write(sittings: Sequence[Sitting], path: Any) -> Summary:
        summary = _summary(book, sittings, [hosts[sitting] for sitting in sittings])
        write_result(path, summary, itertools.chain.from_iterable(s.spool.lines() for s in sittings))
        return summary

    for host, own in itertools.groupby(book.sittings, key=lambda sitting: sitting.agent.host):
        write(list(own), host_folder(book.folder, host) / "result.json")
    summary = write(book.sittings, result_path(book.folder))
    run = Run(summary, AllRows([sitting.spool for sitting in book.sittings]), book.folder)
    write_report([run], book.folder / "report.html")
    return run


def seal(book: Book, cleanup: Cleanup) -> None:
    """Add to the record of clean-ups, then hash every file."""
    path = book.folder / _CLEANUP
    before = Cleanup.model_validate_json(path.read_bytes()) if path.exists() else Cleanup()
    hosts = {report.host: report for report in (*before.hosts, *cleanup.hosts)}
    merged = Cleanup(hosts=tuple(hosts.values()), resets=(*before.resets, *cleanup.resets))
    write_atomic(path, merged.model_dump_json(indent=2) + "\n")
    for draft in book.folder.rglob(".????????????.draft"):
        draft.unlink(missing_ok=True)  # Left by a controller that was killed as it wrote.
    write_manifest(book.folder)


def _summary(book: Book, sittings: Sequence[Sitting], hosts: Sequence[HostSummary]) -> Summary:
    config = book.config
    journals = dict.fromkeys(sitting.journal for sitting in sittings)
    waves = (Wave(**wave) for journal in journals for wave in journal.notes("wave"))
    return Summary(
        **AgentStats.of_all(sitting.spool.tally for sitting in sittings).totals(),
        **config.model_dump(
            include={"run_id", "command_id", "label", "timestamp", "suite", "suite_sha256", "regraded_from"}
        ),
        fleet_version=__version__,
        verifier=verifier_of(book.suite, config.settings),
        modality=config.modality,
        measures=sittings[0].modality.measures(),
        model=_shared([host.model for host in hosts]),
        endpoint=_shared([host.profile.endpoint for host in hosts]),
        settings=config.settings,
        concurrency=max(host.concurrency or 1 for host in hosts),
        hosts=tuple(hosts),
        waves=tuple(sorted(waves, key=lambda wave: wave.started)),
    )


def _host_summary(book: Book, sitting: Sitting) -> HostSummary:
    agent, tally = sitting.agent, sitting.spool.tally
    twin = next(other for other in book.config.agents if other.profile == agent.profile)
    warmed = _last(sitting.notes("warm-up")) or {}
    metrics = sitting.modality.metrics(sitting.spool)
    is_command = agent.profile.command and (book.config.modality != "task" or book.config.settings.agent == "command")
    return HostSummary(
        **tally.totals(),
        **tally.agent_fields(),
        agent=agent.name,
        host=agent.host,
        vmid=agent.vmid,
        model=agent.profile.model,
        kind="command" if is_command else "model",
        profile=agent.profile,
        same_profile_as=None if twin is agent else twin.name,
        served_model=" + ".join(sorted(sitting.served)) or warmed.get("served"),
        agent_version=_last(sitting.notes("version")) or metrics.pop("agent_version", None),
        problem=_problem(sitting) if tally.errors else None,
        notes=tuple(_notes(sitting, warmed.get("notes", ()))),
        concurrency=max(sitting.notes("concurrency"), default=None),
        warm_up_s=warmed.get("wall_s"),
        metrics=metrics,
    )


def _problem(sitting: Sitting) -> str:
    noted = _last(sitting.notes("problem"))
    return str(noted or next(row.error.message for row in sitting.spool if row.status == "error" and row.error))


def _notes(sitting: Sitting, refused: Sequence[str]) -> list[str]:
    notes = list(refused)
    if sitting.tool_cases >= 3 and not sitting.tool_calls and not sitting.agent.profile.command:
        notes.append("No case got a tool call. A chat template without tool support drops `tools`: check the server.")
    if not sitting.spool.tally.errors and (problem := _last(sitting.notes("problem"))):
        notes.append(f"Other agents took over its cases. {problem}" if sitting.modality.settings.shard else problem)
    return notes


def _last(notes: Sequence[Any]) -> Any:
    return notes[-1] if notes else None


def _shared(values: Sequence[str | None]) -> str | None:
    return values[0] if len(set(values)) == 1 else None
