"""The leaderboard, and the remarks that belong under it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from fleet.analysis.ranking import rank_agents
from fleet.analysis.wording import counted, some
from fleet.modalities.quality import GRADER_OPTIONS
from fleet.report import formats
from fleet.report.formats import UNKNOWN
from fleet.report.table import Column, RowHeader, Table, make_columns, make_table
from fleet.results.summary import HostSummary, Measure, Percentiles, Summary


class LeaderboardEntry(NamedTuple):
    """A row of the leaderboard: one agent, or the hosts that shared a sharded run's cases."""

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
        first = self.hosts[0]
        return first.model or "" if first.kind == "model" else first.kind

    @property
    def truncated(self) -> int:
        return sum(host.truncated for host in self.hosts)

    @property
    def misformatted(self) -> int:
        return sum(host.misformatted for host in self.hosts)


_Formatter = Callable[[LeaderboardEntry], str]


class Remark(NamedTuple):
    text: str
    serious: bool = False


def entries_of(summary: Summary) -> list[LeaderboardEntry]:
    """A run's agents from its summary, best first."""

    return [
        LeaderboardEntry(
            name=host.agent,
            hosts=(host,),
            rank=rank,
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
        for host, rank in rank_agents(summary)
    ]


def rate_title(measures: Measure) -> str:
    return "Valid output" if measures == "valid_output" else "Pass rate"


def leaderboard(entries: Sequence[LeaderboardEntry], measures: Measure, most_metrics: int | None = None) -> Table:
    """Pass rates, failures that are not wrong answers, speed, and then the modality's own metrics."""

    def score(formatter: _Formatter, if_incomplete: str = UNKNOWN) -> _Formatter:
        # An outage is not a wrong answer, so an agent that met one has no score to show.
        return lambda e: if_incomplete if not e.complete else formatter(e) if e.attempts else UNKNOWN

    formatters: dict[str, _Formatter] = {
        "Valid" if measures == "valid_output" else "Passed": lambda e: f"{e.passed}/{e.attempts}",
        rate_title(measures): score(lambda e: formats.percent(e.pass_rate), "incomplete"),
        "95% CI": score(lambda e: formats.interval(e.pass_rate_ci)),
    }
    if has_partial_rewards(entries):
        formatters["Mean reward"] = score(lambda e: formats.share(e.mean_reward))
    if any(entry.truncated for entry in entries):
        formatters["Cut off"] = lambda e: f"{e.truncated:,}"
    if any(entry.misformatted for entry in entries):
        formatters["Bad format"] = lambda e: f"{e.misformatted:,}"
    formatters |= {
        "Latency p50": lambda e: formats.seconds(e.latency_s.p50 if e.latency_s else None),
        "Latency p95": lambda e: formats.seconds(e.latency_s.p95 if e.latency_s else None),
        "First token": lambda e: formats.seconds(e.ttft_s.p50 if e.ttft_s else None),
        "Tok/s": lambda e: formats.number(_tokens_per_second(e.hosts)),
    }
    columns = [*make_columns(entries, formatters), *islice(metric_columns(entries), most_metrics)]
    return make_table("Agent", _row_headers(entries), columns)


def has_partial_rewards(entries: Sequence[LeaderboardEntry]) -> bool:
    """Whether the mean reward, by which agents are ranked, says more than the pass rate."""
    return any(
        e.complete and e.mean_reward is not None and not math.isclose(100 * e.mean_reward, e.pass_rate, abs_tol=0.01)
        for e in entries
    )


def metric_columns(entries: Sequence[LeaderboardEntry]) -> Iterator[Column]:
    """A column for each metric that is a number. One that is text becomes a remark."""
    numbers = [{name: value for name, value in e.metrics.items() if not isinstance(value, str)} for e in entries]
    names = dict.fromkeys(name for own in numbers for name in own)
    cutoffs = {own["k"] for own in numbers if "k" in own}
    k = formats.number(cutoffs.pop()) if len(cutoffs) == 1 else "k"
    for name in names:
        if name != "k" or k == "k":
            title = formats.metric_title(name).replace("@k", f"@{k}")
            yield Column(title, tuple(formats.metric(name, own.get(name)) for own in numbers))


def _tokens_per_second(hosts: Sequence[HostSummary]) -> float | None:
    known = [(host.avg_tps, host.total_tests) for host in hosts if host.avg_tps is not None and host.total_tests]
    return sum(tps * rows for tps, rows in known) / sum(rows for _, rows in known) if known else None


def _row_headers(entries: Sequence[LeaderboardEntry]) -> Iterator[RowHeader]:
    models_differ = len({entry.model for entry in entries}) > 1
    for entry in entries:
        detail = entry.model if models_differ and not entry.name.endswith(f"/{entry.model}") else None
        yield RowHeader(entry.name, detail, str(entry.rank or "") if len(entries) > 1 else "", not entry.complete)


def remarks(entries: Sequence[LeaderboardEntry], summary: Summary) -> Iterator[Remark]:
    """What the figures do not say. Agents of which the same is true are named together."""
    problems: defaultdict[str, list[str]] = defaultdict(list)
    notes: defaultdict[str, list[str]] = defaultdict(list)
    same_profile: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for entry in entries:
        if not entry.complete:
            problems[_cause(entry)].append(entry.name)
        for note in dict.fromkeys(_notes(entry)):
            notes[note].append(entry.name)
        same_profile[entry.run, entry.hosts[0].same_profile_as or entry.hosts[0].agent].append(entry.name)

    def listed(names: Sequence[str]) -> str:
        return f"All {len(names)} agents" if len(names) == len(entries) > 2 else some(names, 10)

    if summary.measures == "valid_output":
        yield Remark(
            "Nothing checked the content, so this counts valid output and says nothing of quality. "
            f"Name a model to check it with {GRADER_OPTIONS[summary.modality]}.",
            serious=True,
        )
    for cause, names in problems.items():
        yield Remark(f"{listed(names)} {'is' if len(names) == 1 else 'are'} incomplete and not ranked. {cause}", True)
    if any(entry.truncated for entry in entries):
        yield Remark("A cut-off answer reached the token limit. It fails, though it may not have been wrong.")
    if any(entry.misformatted for entry in entries):
        yield Remark("A badly formatted answer was not in the form asked for. It fails, whatever it says.")
    for names in same_profile.values():
        if len(names) > 1:
            yield Remark(f"{listed(names)} have one profile: only their hosts differ.")
    for entry in entries:
        if len(entry.hosts) > 1:
            yield Remark(f"{entry.name} stands for {some([h.agent for h in entry.hosts], 10)}, which shared the cases.")
    for note, names in notes.items():
        yield Remark(note if len(names) == len(entries) else f"{listed(names)}: {note}")


def _notes(entry: LeaderboardEntry) -> Iterator[str]:
    for host in entry.hosts:
        yield from host.notes
    for name, value in entry.metrics.items():
        if isinstance(value, str) and value:
            yield value if name == "note" else f"{formats.metric_title(name)}: “{value}”"


def _cause(entry: LeaderboardEntry) -> str:
    problem = "; ".join(dict.fromkeys(host.problem for host in entry.hosts if host.problem))
    if errors := sum(host.errors for host in entry.hosts):
        return f"{errors:,} of {counted(entry.attempts, 'attempt')} went ungraded{f': {problem}' if problem else '.'}"
    return f"Cause: {problem}" if problem else "Required evidence is missing."


def shard_totals(summary: Summary) -> Iterator[Remark]:
    if not summary.settings.shard:
        return
    verb = "gave valid output for" if summary.measures == "valid_output" else "passed"
    shards: defaultdict[str, list[HostSummary]] = defaultdict(list)
    for host in summary.hosts:
        shards[host.same_profile_as or host.agent].append(host)
    for hosts in shards.values():
        yield Remark(
            f"{some([host.agent for host in hosts])} shared the cases, and so have no rank. Together they "
            f"{verb} {sum(host.passed for host in hosts):,} of {sum(host.total_tests for host in hosts):,}."
        )
