"""The tables of `fleet compare` and `fleet gate`."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from fleet.analysis.comparison import Difference, Score, Standing, SuiteComparison
from fleet.analysis.verdict import Side, Verdict
from fleet.experiment.climb import Step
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


def _share(value: float | None) -> str:
    return figures.percent(None if value is None else 100 * value)


def _agents(standings: Sequence[Standing], ranked: bool = False) -> list[Line]:
    def model(agent: Standing) -> str:
        return "command" if agent.kind == "command" else agent.model or ""

    show_models = ranked and len(set(map(model, standings))) > 1
    return [
        Line(
            agent.name,
            model(agent) if show_models and f"/{model(agent)}" not in agent.name else None,
            str(agent.rank or "") if ranked and len(standings) > 1 else "",
            not agent.complete,
        )
        for agent in standings
    ]


def _quality(scores: Sequence[Score], whole: Sequence[bool]) -> list[Column]:
    """An outage is not a wrong answer, so an agent that met one has no rate to show."""
    shown = [score for score, complete in zip(scores, whole, strict=True) if complete]
    k = str(ks.pop()) if len(ks := {score.k for score in shown}) == 1 else "k"
    writers: dict[str, Callable[[Score], str]] = {
        "Pass rate": lambda s: figures.percent(s.pass_rate),
        "95% interval": lambda s: figures.interval(s.pass_rate_ci),
        "Mean reward": lambda s: _reward(s.mean_reward),
        f"pass@{k}": lambda s: figures.percent(s.pass_at_k),
        f"pass^{k}": lambda s: figures.percent(s.pass_all_k),
        "Flaky": lambda s: str(len(s.flaky)) if s.k > 1 else UNKNOWN,
    }
    return [
        Column(
            title,
            tuple(
                write(score) if complete else "incomplete" if title == "Pass rate" else UNKNOWN
                for score, complete in zip(scores, whole, strict=True)
            ),
        )
        for title, write in writers.items()
    ]


def quality_sheet(suite: SuiteComparison) -> Sheet:
    agents = suite.standings
    return sheet("Agent", _agents(agents, ranked=True), _quality(agents, [agent.complete for agent in agents]))


def speed_sheet(suite: SuiteComparison) -> Sheet:
    writers: dict[str, Callable[[Standing], str]] = {
        "Latency p50": lambda s: figures.seconds(s.latency_s.p50 if s.latency_s else None),
        "Latency p95": lambda s: figures.seconds(s.latency_s.p95 if s.latency_s else None),
        "First p50": lambda s: figures.seconds(s.ttft_s.p50 if s.ttft_s else None),
        "First p95": lambda s: figures.seconds(s.ttft_s.p95 if s.ttft_s else None),
        "Tokens in": lambda s: figures.number(s.prompt_tokens),
        "Tokens out": lambda s: figures.number(s.completion_tokens),
        "Cost/pass": lambda s: figures.dollars(s.cost_per_pass),
    }
    if any(agent.timeout_rate for agent in suite.standings):
        writers["Timeouts"] = lambda s: figures.percent(s.timeout_rate)
    return sheet("Agent", _agents(suite.standings), _columns(suite.standings, writers))


def metrics_sheet(suite: SuiteComparison) -> Sheet:
    """The modality's own figures, then those of `--metric` scripts."""
    cells = [
        {figures.metric_title(name): figures.metric(name, value) for name, value in agent.metrics.items()}
        | {
            f"{script} {name}": figures.number(value) if isinstance(value, float) else json.dumps(value)
            for script, values in agent.custom_metrics.items()
            for name, value in values.items()
        }
        for agent in suite.standings
    ]
    titles = dict.fromkeys(title for own in cells for title in own)
    columns = [Column(title, tuple(own.get(title, UNKNOWN) for own in cells)) for title in titles]
    return sheet("Agent", _agents(suite.standings), columns)


def categories_sheet(suite: SuiteComparison) -> Sheet:
    """Pass rates, with agents as lines when there are many and as columns when there are few."""
    agents = [agent for agent in suite.standings if agent.complete]
    names = sorted({name for agent in agents for name in agent.categories})

    def cell(agent: Standing, name: str) -> str:
        if (score := agent.categories.get(name)) is None:
            return UNKNOWN
        return f"{score.pass_rate:.0f}% ({score.pass_rate_ci[0]:.0f}–{score.pass_rate_ci[1]:.0f})"

    if len(agents) <= len(names):
        return sheet("Category", map(Line, names), (Column(a.name, tuple(cell(a, n) for n in names)) for a in agents))
    return sheet("Agent", _agents(agents), (Column(n, tuple(cell(a, n) for a in agents)) for n in names))


def failures_sheet(suite: SuiteComparison) -> Sheet:
    agents = suite.standings
    names = sorted({name for agent in agents for name in agent.failures})
    return sheet(
        "Failures", _agents(agents), (Column(n, tuple(str(a.failures.get(n, 0)) for a in agents)) for n in names)
    )


def differences_sheet(differences: Sequence[Difference]) -> Sheet:
    writers: dict[str, Callable[[Difference], str]] = {
        "Points": lambda d: _points(d.delta),
        "95% interval": lambda d: _range(d.interval),
        "Won–lost": lambda d: f"{d.wins}–{d.losses}",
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
        "Timeouts": lambda s: _share(s.timeout_rate),
        "Evidence": lambda s: _share(s.evidence_completeness),
        "Mean time": lambda s: figures.seconds(s.mean_wall_s),
        "Cost/pass": lambda s: figures.dollars(s.cost_per_pass),
    }
    return sheet("Side", map(Line, ("baseline", "candidate")), _columns((verdict.baseline, verdict.candidate), writers))


def parts_sheet(verdict: Verdict) -> Sheet | None:
    if verdict.mean_reward_delta is None:
        return None
    parts = (verdict, *verdict.parts)
    columns = [
        Column("Points", tuple(_points(part.mean_reward_delta) for part in parts)),
        Column("95% interval", tuple(_range(part.confidence_interval) for part in parts)),
        Column("Better", tuple(str(part.cases_better) for part in parts)),
        Column("Worse", tuple(str(part.cases_worse) for part in parts)),
        Column("One-sided p", tuple(_p(part.p_value) for part in parts)),
    ]
    names = (figures.count(verdict.cases, "case"), *(part.name for part in verdict.parts))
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
