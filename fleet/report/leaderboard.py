"""The leaderboard, and the remarks that belong under it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from fleet.analysis.wording import counted, some
from fleet.report import figures
from fleet.report.figures import UNKNOWN
from fleet.report.sheet import Column, Line, Sheet, sheet
from fleet.results.summary import HostSummary, Percentiles, Summary


class Entry(NamedTuple):
    """A line of the leaderboard: one agent, or the hosts that shared a sharded run's cases."""

    name: str
    hosts: tuple[HostSummary, ...]
    rank: int | None
    complete: bool
    passed: int
    attempts: int
    pass_rate: float
    pass_rate_ci: tuple[float, float]
    mean_reward: float | None
    latency_s: Percentiles | None
    ttft_s: Percentiles | None
    metrics: Mapping[str, float | str | None]
    run: int = 0

    @property
    def model(self) -> str:
        return "command" if self.hosts[0].kind == "command" else self.hosts[0].model or ""


class Remark(NamedTuple):
    text: str
    serious: bool = False


def entries(summary: Summary) -> list[Entry]:
    """A run's agents in the order of a comparison, without reading its rows. Shards sat different cases: no rank."""

    def merit(host: HostSummary) -> tuple[float, float]:
        return (0, 0) if summary.settings.shard else (-round(host.mean_reward or 0, 12), -host.pass_rate)

    hosts = sorted(summary.hosts, key=lambda host: (host.status != "complete", merit(host)))
    merits = [merit(host) for host in hosts if host.status == "complete"]
    return [
        Entry(
            name=host.agent,
            hosts=(host,),
            rank=merits.index(merit(host)) + 1 if host.status == "complete" and not summary.settings.shard else None,
            complete=host.status == "complete",
            passed=host.passed,
            attempts=host.total_tests,
            pass_rate=host.pass_rate,
            pass_rate_ci=host.pass_rate_ci,
            mean_reward=host.mean_reward,
            latency_s=host.latency_s,
            ttft_s=host.ttft_s,
            metrics=host.metrics,
        )
        for host in hosts
    ]


def leaderboard(board: Sequence[Entry], most_metrics: int | None = None) -> Sheet:
    """Pass rates, speed, and then the modality's own figures."""

    def column(title: str, write: Callable[[Entry], str]) -> Column:
        return Column(title, tuple(map(write, board)))

    def scored(title: str, write: Callable[[Entry], str], otherwise: str = UNKNOWN) -> Column:
        # An outage is not a wrong answer, so an agent that met one has no score to show.
        return column(title, lambda e: otherwise if not e.complete else write(e) if e.attempts else UNKNOWN)

    columns = [
        column("Passed", lambda e: f"{e.passed}/{e.attempts}"),
        scored("Pass rate", lambda e: figures.percent(e.pass_rate), "incomplete"),
        scored("95% CI", lambda e: figures.interval(e.pass_rate_ci)),
        *([scored("Mean reward", lambda e: figures.share(e.mean_reward))] if has_partial_rewards(board) else []),
        column("Latency p50", lambda e: figures.seconds(e.latency_s.p50 if e.latency_s else None)),
        column("Latency p95", lambda e: figures.seconds(e.latency_s.p95 if e.latency_s else None)),
        column("First token", lambda e: figures.seconds(e.ttft_s.p50 if e.ttft_s else None)),
        column("Tok/s", lambda e: figures.number(_tokens_per_second(e.hosts))),
    ]
    return sheet("Agent", lines(board), [*columns, *islice(metric_columns(board), most_metrics)])


def has_partial_rewards(board: Sequence[Entry]) -> bool:
    """Whether the mean reward, by which agents are ranked, says more than the pass rate."""
    return any(
        e.complete and e.mean_reward is not None and not math.isclose(100 * e.mean_reward, e.pass_rate, abs_tol=0.01)
        for e in board
    )


def metric_columns(board: Sequence[Entry]) -> Iterator[Column]:
    """The numbers; a metric that is text goes among the remarks."""
    numbers = [{name: value for name, value in e.metrics.items() if not isinstance(value, str)} for e in board]
    names = dict.fromkeys(name for own in numbers for name in own)
    cutoffs = {own["k"] for own in numbers if "k" in own}
    k = figures.number(cutoffs.pop()) if len(cutoffs) == 1 else "k"
    for name in names:
        if name != "k" or k == "k":
            title = figures.metric_title(name).replace("@k", f"@{k}")
            yield Column(title, tuple(figures.metric(name, own.get(name)) for own in numbers))


def _tokens_per_second(hosts: Sequence[HostSummary]) -> float | None:
    known = [(host.avg_tps, host.total_tests) for host in hosts if host.avg_tps is not None and host.total_tests]
    return sum(tps * rows for tps, rows in known) / sum(rows for _, rows in known) if known else None


def lines(board: Sequence[Entry]) -> Iterator[Line]:
    models_differ = len({entry.model for entry in board}) > 1
    for entry in board:
        detail = entry.model if models_differ and not entry.name.endswith(f"/{entry.model}") else None
        yield Line(entry.name, detail, str(entry.rank or "") if len(board) > 1 else "", not entry.complete)


def remarks(board: Sequence[Entry]) -> Iterator[Remark]:
    """What the figures do not say. Agents of which the same is true are named together."""
    problems: defaultdict[str, list[str]] = defaultdict(list)
    notes: defaultdict[str, list[str]] = defaultdict(list)
    twins: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for entry in board:
        if not entry.complete:
            problems[_cause(entry)].append(entry.name)
        for note in dict.fromkeys(_notes(entry)):
            notes[note].append(entry.name)
        twins[entry.run, entry.hosts[0].same_profile_as or entry.hosts[0].agent].append(entry.name)

    def listed(names: Sequence[str]) -> str:
        return f"All {len(names)} agents" if len(names) == len(board) > 2 else some(names, 10)

    for cause, names in problems.items():
        yield Remark(f"{listed(names)} {'is' if len(names) == 1 else 'are'} incomplete and not ranked. {cause}", True)
    for names in twins.values():
        if len(names) > 1:
            yield Remark(f"{listed(names)} have one profile: only their hosts differ.")
    for entry in board:
        if len(entry.hosts) > 1:
            yield Remark(f"{entry.name} stands for {some([h.agent for h in entry.hosts], 10)}, which shared the cases.")
    for note, names in notes.items():
        yield Remark(note if len(names) == len(board) else f"{listed(names)}: {note}")


def _notes(entry: Entry) -> Iterator[str]:
    for host in entry.hosts:
        yield from host.notes
    for name, value in entry.metrics.items():
        if isinstance(value, str) and value:
            yield value if name == "note" else f"{figures.metric_title(name)}: “{value}”"


def _cause(entry: Entry) -> str:
    problem = "; ".join(dict.fromkeys(host.problem for host in entry.hosts if host.problem))
    if errors := sum(host.errors for host in entry.hosts):
        return f"{errors:,} of {counted(entry.attempts, 'attempt')} went ungraded{f': {problem}' if problem else '.'}"
    return f"Cause: {problem}" if problem else "Required evidence is missing."


def shard_totals(summary: Summary) -> Iterator[Remark]:
    teams: defaultdict[str, list[HostSummary]] = defaultdict(list)
    for host in summary.hosts if summary.settings.shard else ():
        teams[host.same_profile_as or host.agent].append(host)
    for team in teams.values():
        yield Remark(
            f"{some([host.agent for host in team])} shared the cases, and so have no rank. Together they passed "
            f"{sum(host.passed for host in team):,} of {sum(host.total_tests for host in team):,}."
        )
