"""The tables of `fleet compare` and `fleet gate` that the report does not have."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from fleet.analysis.compare.comparison import Difference, SuiteComparison
from fleet.analysis.gate.verdict import Part, Side, Verdict
from fleet.analysis.wording import counted
from fleet.experiment.series import Step
from fleet.report import figures
from fleet.report.figures import UNKNOWN
from fleet.report.sheet import Column, Line, Sheet, sheet

_T = TypeVar("_T")


def _columns(items: Sequence[_T], writers: dict[str, Callable[[_T], str]]) -> list[Column]:
    return [Column(title, tuple(map(write, items))) for title, write in writers.items()]


def _points(value: float | None) -> str:
    return UNKNOWN if value is None else f"{100 * value:+.1f}"


def _range(bounds: tuple[float, float] | None) -> str:
    return UNKNOWN if bounds is None else f"{_points(bounds[0])} to {_points(bounds[1])}"


def _p(value: float | None) -> str:
    return UNKNOWN if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _reward(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.3f}"


def _percent(share: float | None) -> str:
    return figures.percent(None if share is None else 100 * share)


def measures_sheet(suite: SuiteComparison, measures: Sheet) -> Sheet:
    """The report's measures, with the tail that it draws as a chart, and what `--metric` scripts gave."""
    tail = tuple(figures.seconds(agent.ttft_s.p95 if agent.ttft_s else None) for agent in suite.standings)
    cells = [
        {
            f"{script} {name}": figures.number(value) if isinstance(value, float) else json.dumps(value)
            for script, values in agent.custom_metrics.items()
            for name, value in values.items()
        }
        for agent in suite.standings
    ]
    titles = dict.fromkeys(title for own in cells for title in own)
    columns = [Column(title, tuple(own.get(title, UNKNOWN) for own in cells)) for title in titles]
    return sheet(measures.subject, measures.lines, (Column("First token p95", tail), *measures.columns, *columns))


def differences_sheet(differences: Sequence[Difference]) -> Sheet:
    """Narrower than the report's, to fit a terminal."""
    writers: dict[str, Callable[[Difference], str]] = {
        "Points": lambda d: _points(d.delta),
        "95% interval": lambda d: _range(d.interval),
        "Holm p": lambda d: _p(d.p_adjusted),
        "Gap is": lambda d: "real" if d.real else "noise",
    }
    return sheet("Pair", (Line(f"{d.better} − {d.worse}") for d in differences), _columns(differences, writers))


def disagreements_sheet(suite: SuiteComparison, most: int | None) -> Sheet:
    cases = suite.disagreements[:most]

    def mark(passes: tuple[int, int] | None) -> str:
        return UNKNOWN if passes is None else {(1, 1): "pass", (0, 1): "FAIL"}.get(passes, f"{passes[0]}/{passes[1]}")

    if len(suite.standings) <= 6:
        columns = [Column(s.name, tuple(mark(c.passes.get(s.name)) for c in cases)) for s in suite.standings]
    else:
        failed = [[name for name, (passed, of) in case.passes.items() if passed < of] for case in cases]
        columns = [
            Column("Agents failing", tuple(f"{len(n)}/{len(c.passes)}" for c, n in zip(cases, failed, strict=True))),
            Column("Among them", tuple(", ".join(names[:3]) for names in failed), numeric=False),
        ]
    return sheet("Disagreement", (Line(case.id) for case in cases), columns)


def sides_sheet(verdict: Verdict) -> Sheet | None:
    if verdict.baseline is None or verdict.candidate is None:
        return None
    writers: dict[str, Callable[[Side], str]] = {
        "Mean reward": lambda s: _reward(s.mean_reward),
        "Timeouts": lambda s: _percent(s.timeout_rate),
        "Evidence": lambda s: _percent(s.evidence_completeness),
        "Mean time": lambda s: figures.seconds(s.mean_wall_s),
        "Cost/pass": lambda s: figures.dollars(s.cost_per_pass),
    }
    return sheet("Side", map(Line, ("baseline", "candidate")), _columns((verdict.baseline, verdict.candidate), writers))


def parts_sheet(verdict: Verdict) -> Sheet | None:
    if verdict.mean_reward_delta is None:
        return None
    parts: tuple[Verdict | Part, ...] = (verdict, *verdict.parts)
    columns = [
        Column("Points", tuple(_points(part.mean_reward_delta) for part in parts)),
        Column("95% interval", tuple(_range(part.confidence_interval) for part in parts)),
        Column("Better", tuple(str(part.cases_better) for part in parts)),
        Column("Worse", tuple(str(part.cases_worse) for part in parts)),
        Column("One-sided p", tuple(_p(part.p_value) for part in parts)),
    ]
    names = (counted(verdict.cases, "case"), *(part.name for part in verdict.parts))
    return sheet("Difference", map(Line, names), columns)


def climb_sheet(steps: Sequence[Step]) -> Sheet:
    writers: dict[str, Callable[[Step], str]] = {
        "Before": lambda s: _reward(s.baseline_reward),
        "After": lambda s: _reward(s.candidate_reward),
        "Points": lambda s: _points(s.delta),
        "p": lambda s: _p(s.p_value),
        "Outcome": lambda s: s.outcome,
    }
    lines = (Line(step.name, step.change, str(number)) for number, step in enumerate(steps, 1))
    return sheet("Experiment", lines, _columns(steps, writers))
