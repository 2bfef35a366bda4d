"""A run's summary, from its graded rows and the notes in its journals."""

from collections.abc import Sequence

from fleet import __version__
from fleet.engine.agent_run import AgentRun
from fleet.engine.concurrency import peak_concurrency
from fleet.modalities import verifier_of
from fleet.results.config import RunConfig
from fleet.results.stats import AgentStats
from fleet.results.summary import HostSummary, Summary, Wave

_FROM_CONFIG = {"run_id", "command_id", "label", "timestamp", "suite", "suite_sha256", "modality", "regraded_from"}


def summarise_agents(agents: Sequence[AgentRun]) -> dict[AgentRun, HostSummary]:
    peaks = peak_concurrency([agent.in_flight for agent in agents])
    return {agent: _summarise_agent(agent, agents, peak) for agent, peak in zip(agents, peaks, strict=True)}


def summarise(config: RunConfig, agents: dict[AgentRun, HostSummary]) -> Summary:
    """Of a whole run, or of one host's agents."""
    hosts, modality = tuple(agents.values()), next(iter(agents)).modality
    journals = dict.fromkeys(agent.journal for agent in agents)
    waves = (Wave(**wave) for journal in journals for wave in journal.notes("wave"))
    return Summary(
        **AgentStats.of_all(agent.rows.stats for agent in agents).totals(),
        **config.model_dump(include=_FROM_CONFIG),
        fleet_version=__version__,
        verifier=verifier_of(modality.suite, config.settings),
        measures=modality.measures(),
        model=_shared([host.model for host in hosts]),
        endpoint=_shared([host.profile.endpoint for host in hosts]),
        settings=config.settings,
        concurrency=max(host.concurrency or 1 for host in hosts),
        hosts=hosts,
        waves=tuple(sorted(waves, key=lambda wave: wave.started)),
    )


def _summarise_agent(run: AgentRun, everyone: Sequence[AgentRun], peak: int | None) -> HostSummary:
    agent, stats = run.agent, run.rows.stats
    first_alike = next(other for other in everyone if other.agent.profile == agent.profile)
    warm_up = run.last_note("warm-up") or {}
    metrics = run.modality.metrics(run.rows)
    problem, notes = run.last_note("problem"), list(dict.fromkeys([*warm_up.get("notes", ()), *run.request_notes]))
    if stats.errors:
        problem = problem or next(row.error.message for row in run.rows if row.status == "error" and row.error)
    elif problem:
        notes.append(f"Other agents took over its cases. {problem}" if run.modality.settings.shard else problem)
    # Hosts' clocks may differ, so that requests seem to overlap which the schedule kept apart.
    allowed = max(run.notes("concurrency"), default=None)
    return HostSummary(
        **stats.totals(),
        **stats.agent_fields(),
        agent=agent.name,
        host=agent.host,
        vmid=agent.vmid,
        model=run.driver.model,
        kind=run.driver.kind,
        profile=agent.profile,
        same_profile_as=None if first_alike is run else first_alike.agent.name,
        served_model=" + ".join(sorted(run.served_models)) or warm_up.get("served"),
        agent_version=run.last_note("version"),
        problem=problem if stats.errors else None,
        notes=tuple(notes),
        concurrency=min(peak, allowed) if peak and allowed else peak,
        warm_up_s=warm_up.get("wall_s"),
        metrics=metrics,
    )


def _shared(values: Sequence[str | None]) -> str | None:
    return values[0] if len(set(values)) == 1 else None
