"""Agents side by side, from their summaries alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fleet.report import figures
from fleet.report.figures import UNKNOWN
from fleet.report.sheet import Column, Line, Sheet, sheet
from fleet.results.summary import HostSummary, Summary


class Standing(NamedTuple):
    name: str
    host: HostSummary
    rank: int | None


class Remark(NamedTuple):
    text: str
    serious: bool = False


def standings(summary: Summary) -> list[Standing]:
    """Best first. Equal rates share a rank; incomplete agents have none, nor do shards, which sat different cases."""
    rates = [host.pass_rate for host in summary.hosts if host.status == "complete"]
    ranked = len(rates) > 1 and not summary.settings.shard
    return [
        Standing(
            host.agent,
            host,
            1 + sum(rate > host.pass_rate for rate in rates) if ranked and host.status == "complete" else None,
        )
        for host in sorted(summary.hosts, key=lambda host: (host.status != "complete", -host.pass_rate * ranked))
    ]


def served_by(host: HostSummary) -> str:
    return "command" if host.kind == "command" else host.model or ""


def leaderboard(board: Sequence[Standing]) -> Sheet:
    """Pass rates, speed, and then the modality's own figures."""

    def column(title: str, write: Callable[[HostSummary], str]) -> Column:
        return Column(title, tuple(write(standing.host) for standing in board))

    def complete(host: HostSummary) -> bool:
        return host.status == "complete"

    columns = [
        column("Passed", lambda h: f"{h.passed}/{h.total_tests}"),
        # An outage is not a wrong answer, so an agent that met one has no rate to show.
        column("Pass rate", lambda h: figures.percent(h.pass_rate) if complete(h) else "incomplete"),
        column("95% interval", lambda h: figures.interval(h.pass_rate_ci) if complete(h) else UNKNOWN),
        column("Latency p50", lambda h: figures.seconds(h.latency_s.p50 if h.latency_s else None)),
        column("Latency p95", lambda h: figures.seconds(h.latency_s.p95 if h.latency_s else None)),
        column("First token", lambda h: figures.seconds(h.ttft_s.p50 if h.ttft_s else None)),
        column("Tok/s", lambda h: figures.number(h.avg_tps)),
    ]
    for name in dict.fromkeys(name for standing in board for name in standing.host.metrics):
        cells = tuple(figures.metric(name, standing.host.metrics.get(name)) for standing in board)
        columns.append(Column(figures.metric_title(name), cells))
    return sheet("Agent", lines(board), columns)


def lines(board: Sequence[Standing]) -> Iterator[Line]:
    models_differ = len({served_by(standing.host) for standing in board}) > 1
    for name, host, rank in board:
        model = served_by(host)
        detail = model if models_differ and f"/{model}" not in name else None
        yield Line(name, detail, str(rank or ""), host.status != "complete")


def remarks(board: Sequence[Standing]) -> Iterator[Remark]:
    """What the figures do not say. Agents of which the same is true are named together."""
    problems: dict[str, list[str]] = {}
    notes: dict[str, list[str]] = {}
    twins: dict[str, list[str]] = {}
    for name, host, _ in board:
        if host.status != "complete":
            cause = f": {host.problem}" if host.problem else "."
            problem = f"{host.errors:,} of {figures.count(host.total_tests, 'attempt')} not graded{cause}"
            problems.setdefault(problem if host.errors else host.problem or "evidence is missing.", []).append(name)
        for note in host.notes:
            notes.setdefault(note, []).append(name)
        twins.setdefault(host.same_profile_as or host.agent, []).append(name)
    for problem, names in problems.items():
        verb = "is" if len(names) == 1 else "are"
        yield Remark(f"{_listed(names, len(board))} {verb} incomplete and not ranked. {problem}", serious=True)
    for names in twins.values():
        if len(names) > 1:
            yield Remark(f"{_listed(names, len(board))} have one profile: only their hosts differ.")
    for note, names in notes.items():
        yield Remark(f"{_listed(names, len(board))}: {note}")


def _listed(names: Sequence[str], among: int) -> str:
    if len(names) == 1:
        return names[0]
    return f"All {among} agents" if len(names) == among > 2 else f"{', '.join(names[:-1])} and {names[-1]}"
