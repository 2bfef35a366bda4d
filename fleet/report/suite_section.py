"""What a report says of one suite, laid out as sheets from a comparison."""

import json
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from fleet.analysis.compare.comparison import Standing, SuiteComparison
from fleet.analysis.taxonomy import CATEGORIES
from fleet.analysis.wording import counted
from fleet.report import figures
from fleet.report import leaderboard as board
from fleet.report.clipping import clip
from fleet.report.figures import UNKNOWN
from fleet.report.sheet import Column, Line, Sheet, sheet
from fleet.results.summary import HostSummary, Summary

LONGEST_SHEET = 500
_MOST_AGENT_COLUMNS = 8
_HEADLINE_METRICS = 3

_KINDS = {
    "inference": "Text",
    "vision": "Vision",
    "embeddings": "Embeddings",
    "stt": "Speech to text",
    "tts": "Text to speech",
    "imagegen": "Image generation",
    "task": "Agent tasks",
}

_Cell = tuple[str, float]


class SuiteSection:
    def __init__(self, suite: SuiteComparison, summaries: Sequence[Summary]) -> None:
        self.suite = suite
        places = sorted({standing.run for standing in suite.standings}, key=lambda i: (summaries[i].timestamp, i))
        self.runs = {place: summaries[place] for place in places}
        """Oldest first, by their places among the runs compared."""
        self.entries = [_entry(standing, summaries[standing.run]) for standing in suite.standings]

    def run_name(self, place: int) -> str:
        """As the comparison calls it in its agents' names."""
        return self.runs[place].label or f"#{place + 1}"

    @property
    def kind(self) -> str:
        return _KINDS[self.suite.modality]

    @property
    def complete(self) -> bool:
        return all(entry.complete for entry in self.entries)

    @property
    def has_trend(self) -> bool:
        sittings = {(standing.agents[0], standing.run_id) for standing in self.suite.standings}
        return len({agent for agent, _ in sittings}) < len(sittings)

    def facts(self) -> list[tuple[str, str]]:
        runs, models = list(self.runs.values()), {entry.model for entry in self.entries}
        repeats = sorted({run.settings.repeats for run in runs})
        facts = {
            "Model": models.pop() if len(models) == 1 else "",
            "Run by": ", ".join(sorted({run.settings.agent for run in runs} - {"shell"})),
            "Agents": str(len({standing.agents[0] for standing in self.suite.standings})),
            "Cases": f"{max((standing.cases for standing in self.suite.standings), default=0):,}",
            "Repeats": ", ".join(map(str, repeats)) if repeats != [1] else "",
            "Concurrency": ", ".join(map(str, sorted({run.concurrency for run in runs}))),
            "Runs": str(len(runs)) if len(runs) > 1 else "",
            "Latest run" if len(runs) > 1 else "Started": figures.moment(runs[-1].timestamp) if runs else "",
        }
        return [(name, value) for name, value in facts.items() if value]

    @cached_property
    def leaderboard(self) -> Sheet:
        return board.leaderboard(self.entries, most_metrics=_HEADLINE_METRICS)

    @cached_property
    def remarks(self) -> list[board.Remark]:
        return list(board.remarks(self.entries))

    @cached_property
    def measures(self) -> Sheet:
        """The modality's figures that are not on the leaderboard, then consistency and cost."""

        def column(title: str, write: Callable[[Standing], str]) -> Column:
            return Column(title, tuple(map(write, self.suite.standings)))

        columns = list(board.metric_columns(self.entries))[_HEADLINE_METRICS:]
        for k in sorted({standing.k for standing in self.suite.standings if standing.complete} - {0, 1}):
            fits = [standing if standing.complete and standing.k == k else None for standing in self.suite.standings]
            columns.append(Column(f"pass@{k}", tuple(figures.percent(s.pass_at_k if s else None) for s in fits)))
            columns.append(Column(f"pass^{k}", tuple(figures.percent(s.pass_all_k if s else None) for s in fits)))
        columns.append(column("Flaky cases", lambda s: f"{len(s.flaky):,}" if s.k > 1 or s.flaky else UNKNOWN))
        if any(standing.timeout_rate for standing in self.suite.standings):
            columns.append(column("Timed out", lambda s: figures.percent(s.timeout_rate)))
        columns += [
            column("Tokens in", lambda s: figures.number(s.prompt_tokens)),
            column("Tokens out", lambda s: figures.number(s.completion_tokens)),
            column("Cost", lambda s: figures.dollars(s.cost_usd)),
            column("Cost per pass", lambda s: figures.dollars(s.cost_per_pass)),
        ]
        return sheet("Agent", (Line(entry.name) for entry in self.entries), columns)

    @cached_property
    def categories(self) -> Sheet:
        def cell(standing: Standing, name: str) -> _Cell:
            if (score := standing.categories.get(name)) is None:
                return UNKNOWN, 0
            if score.errors:
                return "incomplete", 0
            return f"{figures.percent(score.pass_rate)} ({figures.interval(score.pass_rate_ci)})", score.pass_rate / 100

        sizes = {name: score.cases for s in self.suite.standings for name, score in s.categories.items()}
        names = sorted(sorted(sizes, key=lambda name: -sizes[name])[:LONGEST_SHEET]) if len(sizes) > 1 else []
        return self._by_agent("Category", [Line(name, counted(sizes[name], "case")) for name in names], cell)

    @cached_property
    def failures(self) -> Sheet:
        def cell(standing: Standing, name: str) -> _Cell:
            amount = standing.failures.get(name, 0)
            return f"{amount:,}", amount / (standing.attempts or 1)

        names = dict.fromkeys(name for standing in self.suite.standings for name in standing.failures)
        return self._by_agent("Cause", [Line(name, CATEGORIES.get(name)) for name in names], cell)

    def _by_agent(self, subject: str, topics: Sequence[Line], cell: Callable[[Standing, str], _Cell]) -> Sheet:
        """A few agents go across, and many go down."""

        def column(title: str, cells: Sequence[_Cell]) -> Column:
            return Column(title, tuple(text for text, _ in cells), shades=tuple(shade for _, shade in cells))

        agents = self.suite.standings
        if len(agents) <= max(_MOST_AGENT_COLUMNS, len(topics)):
            return sheet(subject, topics, (column(a.name, [cell(a, topic.name) for topic in topics]) for a in agents))
        columns = (column(topic.name, [cell(agent, topic.name) for agent in agents]) for topic in topics)
        return sheet("Agent", (Line(agent.name) for agent in agents), columns)

    @cached_property
    def pairs(self) -> Sheet:
        pairs = self.suite.differences[:LONGEST_SHEET]
        columns = [
            Column("Verdict", tuple("real" if d.real else "could be noise" for d in pairs), numeric=False),
            Column("Gap, in points", tuple(f"{100 * d.delta:.1f}" for d in pairs)),
            Column("95% interval", tuple(f"{100 * d.interval[0]:+.1f} to {100 * d.interval[1]:+.1f}" for d in pairs)),
            Column("Cases won", tuple(f"{d.wins:,}" for d in pairs)),
            Column("Cases lost", tuple(f"{d.losses:,}" for d in pairs)),
            Column("Adjusted p", tuple("< 0.001" if d.p_adjusted < 0.001 else f"{d.p_adjusted:.3f}" for d in pairs)),
        ]
        return sheet("Pair", (Line(f"{d.better} against {d.worse}") for d in pairs), columns)

    @cached_property
    def profiles(self) -> Sheet:
        named = [(e.name if len(e.hosts) == 1 else host.agent, host) for e in self.entries for host in e.hosts]
        return _text_sheet("Agent", [(name, _profile(host)) for name, host in named])

    @cached_property
    def conditions(self) -> Sheet:
        named = len(self.runs) > 1
        return _text_sheet(
            "Run",
            [(self.run_name(i) if named else run.run_id, _conditions(run, named)) for i, run in self.runs.items()],
        )


def _entry(standing: Standing, summary: Summary) -> board.Entry:
    return board.Entry(
        hosts=tuple(host for host in summary.hosts if host.agent in standing.agents),
        **{name: getattr(standing, name) for name in board.Entry._fields if name != "hosts"},
    )


def _text_sheet(subject: str, described: Sequence[tuple[str, dict[str, Any]]]) -> Sheet:
    titles = described[0][1] if described else ()
    columns = (
        Column(title, tuple(clip(str(facts[title] or UNKNOWN), 600) for _, facts in described), numeric=False)
        for title in titles
    )
    return sheet(subject, (Line(name) for name, _ in described), columns)


def _profile(host: HostSummary) -> dict[str, Any]:
    profile = host.profile
    return {
        "Host": host.host if host.vmid is None else f"{host.host} (VMID {host.vmid})",
        "Kind": "command" if host.kind == "command" else host.model and "model call",
        "Model": host.model,
        "Served by": host.served_model,
        "Endpoint": profile.endpoint,
        "Command": profile.command and shlex.join(profile.command),
        "Version": host.agent_version,
        "System prompt": profile.system_prompt,
        "Parameters": profile.params and json.dumps(profile.params, ensure_ascii=False),
        "Warm-up": figures.seconds(host.warm_up_s),
    }


def _conditions(run: Summary, with_id: bool) -> dict[str, Any]:
    return {
        "Id": with_id and run.run_id,
        "Label": not with_id and run.label,
        "Started": figures.moment(run.timestamp),
        "Status": run.status,
        "Suite SHA-256": run.suite_sha256[:12],
        "Verifier": run.verifier,
        "Concurrency": run.concurrency,
        "Time limit": f"{run.settings.timeout:g} s" if run.settings.timeout else "default",
        "Regraded from": run.regraded_from,
        "Written by": run.fleet_version,
    }
