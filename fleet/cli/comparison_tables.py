"""The tables that `fleet compare` and `fleet gate` print."""

import json
from collections.abc import Sequence

from fleet.analysis.gate.verdict import PartResult, Verdict
from fleet.analysis.wording import counted
from fleet.experiment.series import SeriesEntry
from fleet.report import formats
from fleet.report.comparisons import differences_table, disagreements_table
from fleet.report.formats import UNKNOWN
from fleet.report.suite_section import SuiteSection
from fleet.report.table import Column, RowHeader, Table, make_columns, make_table


def suite_tables(section: SuiteSection, most_disagreements: int | None, every_pair: bool) -> list[Table]:
    """What `fleet compare` shows of one suite. Without `every_pair`, only the leader's pairs are listed."""
    suite, failures = section.suite, section.failures
    tables = (
        section.leaderboard,
        _metrics_table(section),
        section.categories,
        failures._replace(row_headers=tuple(header._replace(detail=None) for header in failures.row_headers)),
        disagreements_table(suite, most_disagreements),
        differences_table([d for d in suite.differences if every_pair or d.better == suite.standings[0].name]),
    )
    return [table for table in tables if table.columns]


def _metrics_table(section: SuiteSection) -> Table:
    """The report's metrics, plus the first token's 95th percentile and the figures of `--metric` scripts."""
    standings, metrics = section.suite.standings, section.metrics
    tail = Column("First token p95", tuple(formats.seconds(s.ttft_s.p95 if s.ttft_s else None) for s in standings))
    cells = [
        {
            f"{script} {name}": formats.number(value) if isinstance(value, float) else json.dumps(value)
            for script, values in standing.custom_metrics.items()
            for name, value in values.items()
        }
        for standing in standings
    ]
    titles = dict.fromkeys(title for own in cells for title in own)
    custom = [Column(title, tuple(own.get(title, UNKNOWN) for own in cells)) for title in titles]
    return make_table(metrics.subject, metrics.row_headers, (tail, *metrics.columns, *custom))


def verdict_tables(verdict: Verdict) -> list[Table]:
    """The baseline beside the candidate, then their difference overall and in each part."""
    return [table for table in (_sides_table(verdict), _parts_table(verdict)) if table]


def _sides_table(verdict: Verdict) -> Table | None:
    if verdict.baseline is None or verdict.candidate is None:
        return None
    columns = make_columns(
        (verdict.baseline, verdict.candidate),
        {
            "Mean reward": lambda side: formats.share(side.mean_reward),
            "Timeouts": lambda side: formats.share_in_percent(side.timeout_rate),
            "Evidence": lambda side: formats.share_in_percent(side.evidence_completeness),
            "Mean time": lambda side: formats.seconds(side.mean_wall_s),
            "Cost/pass": lambda side: formats.dollars(side.cost_per_pass),
        },
    )
    return make_table("Side", map(RowHeader, ("baseline", "candidate")), columns)


def _parts_table(verdict: Verdict) -> Table | None:
    if verdict.mean_reward_delta is None:
        return None
    parts: tuple[Verdict | PartResult, ...] = (verdict, *verdict.parts)
    columns = make_columns(
        parts,
        {
            "Points": lambda part: formats.points(part.mean_reward_delta),
            "95% interval": lambda part: formats.points_interval(part.confidence_interval),
            "Better": lambda part: str(part.cases_better),
            "Worse": lambda part: str(part.cases_worse),
            "One-sided p": lambda part: formats.p_value(part.p_value),
        },
    )
    names = (counted(verdict.cases, "case"), *(part.name for part in verdict.parts))
    return make_table("Difference", map(RowHeader, names), columns)


def series_table(steps: Sequence[SeriesEntry]) -> Table:
    """A series of experiments, in order."""
    columns = make_columns(
        steps,
        {
            "Before": lambda step: formats.share(step.baseline_reward),
            "After": lambda step: formats.share(step.candidate_reward),
            "Points": lambda step: formats.points(step.delta),
            "p": lambda step: formats.p_value(step.p_value),
            "Outcome": lambda step: step.outcome,
        },
    )
    headers = (RowHeader(step.name, step.change, str(number)) for number, step in enumerate(steps, 1))
    return make_table("Experiment", headers, columns)
