"""What a report says of one suite, as tables made from a comparison."""

import json
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from fleet.analysis.compare.comparison import Standing, SuiteComparison
from fleet.analysis.taxonomy import CATEGORIES
from fleet.analysis.wording import counted
from fleet.report import formats
from fleet.report.clipping import clip
from fleet.report.comparisons import differences_table
from fleet.report.formats import UNKNOWN
from fleet.report.leaderboard import LeaderboardEntry, Remark, leaderboard, metric_columns, rate_title, remarks
from fleet.report.table import Column, RowHeader, Table, make_columns, make_table
from fleet.results.summary import HostSummary, Summary

MAX_TABLE_ROWS = 500
_MAX_AGENT_COLUMNS = 8
_HEADLINE_METRICS = 3

_MODALITY_TITLES = {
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
        indexes = sorted({standing.run for standing in suite.standings}, key=lambda i: (summaries[i].timestamp, i))
        self.runs = {index: summaries[index] for index in indexes}
        """Oldest first, keyed by their indexes among the runs compared."""
        self._latest = summaries[indexes[-1]]
        self.valid_output_only = self._latest.measures == "valid_output"
        self.rate_title = rate_title(self._latest.measures)
        self.entries = [_entry(standing, summaries[standing.run]) for standing in suite.standings]

    def run_name(self, index: int) -> str:
        """The prefix that the comparison gives to the names of this run's agents."""
        return self.runs[index].label or f"#{index + 1}"

    @property
    def kind(self) -> str:
        return _MODALITY_TITLES[self.suite.modality]

    @property
    def complete(self) -> bool:
        return all(entry.complete for entry in self.entries)

    @property
    def has_trend(self) -> bool:
        agent_runs = {(standing.agents[0], standing.run_id) for standing in self.suite.standings}
        return len({agent for agent, _ in agent_runs}) < len(agent_runs)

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
            "Latest run" if len(runs) > 1 else "Started": formats.utc_time(runs[-1].timestamp) if runs else "",
        }
        return [(name, value) for name, value in facts.items() if value]

    @cached_property
    def leaderboard(self) -> Table:
        return leaderboard(self.entries, self._latest.measures, most_metrics=_HEADLINE_METRICS)

    @cached_property
    def remarks(self) -> list[Remark]:
        return list(remarks(self.entries, self._latest))

    @cached_property
    def metrics(self) -> Table:
        """The modality's metrics that are not on the leaderboard, then consistency and cost."""
        standings = self.suite.standings
        success = "valid" if self.valid_output_only else "pass"
        columns = list(metric_columns(self.entries))[_HEADLINE_METRICS:]
        for k in sorted({standing.k for standing in standings if standing.complete} - {0, 1}):
            columns += make_columns(
                [standing if standing.complete and standing.k == k else None for standing in standings],
                {
                    f"{success}@{k}": lambda s: formats.percent(s.pass_at_k if s else None),
                    f"{success}^{k}": lambda s: formats.percent(s.pass_all_k if s else None),
                },
            )
        timed_out = any(standing.timeout_rate for standing in standings)
        per_success = "Cost per valid output" if self.valid_output_only else "Cost per pass"
        columns += make_columns(
            standings,
            {
                "Flaky cases": lambda s: f"{len(s.flaky):,}" if s.k > 1 or s.flaky else UNKNOWN,
                "Timed out": lambda s: formats.percent(s.timeout_rate) if timed_out else UNKNOWN,
                "Tokens in": lambda s: formats.number(s.prompt_tokens),
                "Tokens out": lambda s: formats.number(s.completion_tokens),
                "Cost": lambda s: formats.dollars(s.cost_usd),
                per_success: lambda s: formats.dollars(s.cost_per_pass),
            },
        )
        return make_table("Agent", (RowHeader(entry.name) for entry in self.entries), columns)

    @cached_property
    def categories(self) -> Table:
        def cell(standing: Standing, name: str) -> _Cell:
            if (score := standing.categories.get(name)) is None:
                return UNKNOWN, 0
            if score.errors:
                return "incomplete", 0
            return f"{formats.percent(score.pass_rate)} ({formats.interval(score.pass_rate_ci)})", score.pass_rate / 100

        sizes = {name: score.cases for s in self.suite.standings for name, score in s.categories.items()}
        names = sorted(sorted(sizes, key=lambda name: -sizes[name])[:MAX_TABLE_ROWS]) if len(sizes) > 1 else []
        return self._by_agent("Category", [RowHeader(name, counted(sizes[name], "case")) for name in names], cell)

    @cached_property
    def failures(self) -> Table:
        def cell(standing: Standing, name: str) -> _Cell:
            amount = standing.failures.get(name, 0)
            return f"{amount:,}", amount / (standing.attempts or 1)

        names = dict.fromkeys(name for standing in self.suite.standings for name in standing.failures)
        return self._by_agent("Cause", [RowHeader(name, CATEGORIES.get(name)) for name in names], cell)

    def _by_agent(self, subject: str, topics: Sequence[RowHeader], cell: Callable[[Standing, str], _Cell]) -> Table:
        """A column for each agent if there are few, and else a row for each."""

        def column(title: str, cells: Sequence[_Cell]) -> Column:
            return Column(title, tuple(text for text, _ in cells), shades=tuple(shade for _, shade in cells))

        agents = self.suite.standings
        if len(agents) <= max(_MAX_AGENT_COLUMNS, len(topics)):
            return make_table(
                subject, topics, (column(a.name, [cell(a, topic.name) for topic in topics]) for a in agents)
            )
        columns = (column(topic.name, [cell(agent, topic.name) for agent in agents]) for topic in topics)
        return make_table("Agent", (RowHeader(agent.name) for agent in agents), columns)

    @cached_property
    def pairs(self) -> Table:
        return differences_table(self.suite.differences[:MAX_TABLE_ROWS])

    @cached_property
    def profiles(self) -> Table:
        named = [(e.name if len(e.hosts) == 1 else host.agent, host) for e in self.entries for host in e.hosts]
        return _text_table("Agent", [(name, _profile(host)) for name, host in named])

    @cached_property
    def conditions(self) -> Table:
        named = len(self.runs) > 1
        return _text_table(
            "Run",
            [(self.run_name(i) if named else run.run_id, _conditions(run, named)) for i, run in self.runs.items()],
        )


def _entry(standing: Standing, summary: Summary) -> LeaderboardEntry:
    return LeaderboardEntry(
        hosts=tuple(host for host in summary.hosts if host.agent in standing.agents),
        **{name: getattr(standing, name) for name in LeaderboardEntry._fields if name != "hosts"},
    )


def _text_table(subject: str, described: Sequence[tuple[str, dict[str, Any]]]) -> Table:
    titles = described[0][1] if described else ()
    columns = (
        Column(title, tuple(clip(str(facts[title] or UNKNOWN), 600) for _, facts in described), numeric=False)
        for title in titles
    )
    return make_table(subject, (RowHeader(name) for name, _ in described), columns)


def _profile(host: HostSummary) -> dict[str, Any]:
    profile = host.profile
    return {
        "Host": host.host if host.vmid is None else f"{host.host} (VMID {host.vmid})",
        "Kind": host.model and "model call" if host.kind == "model" else host.kind,
        "Model": host.model,
        "Served by": host.served_model,
        "Endpoint": profile.endpoint,
        "Command": profile.command and shlex.join(profile.command),
        "Version": host.agent_version,
        "System prompt": profile.system_prompt,
        "Parameters": profile.params and json.dumps(profile.params, ensure_ascii=False),
        "Warm-up": formats.seconds(host.warm_up_s),
    }


def _conditions(run: Summary, with_id: bool) -> dict[str, Any]:
    return {
        "Id": with_id and run.run_id,
        "Label": not with_id and run.label,
        "Started": formats.utc_time(run.timestamp),
        "Status": run.status,
        "Suite SHA-256": run.suite_sha256[:12],
        "Verifier": run.verifier,
        "Concurrency": run.concurrency,
        "Time limit": f"{run.settings.timeout:g} s" if run.settings.timeout else "default",
        "Regraded from": run.regraded_from,
        "Written by": run.fleet_version,
    }
