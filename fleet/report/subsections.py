"""The order and wording of the parts of a suite's report. A part with nothing to show is left out."""

from typing import NamedTuple

from fleet.report.leaderboard import has_partial_rewards
from fleet.report.suite_section import MAX_TABLE_ROWS, SuiteSection
from fleet.report.table import Table


class Figure(NamedTuple):
    label: str
    table: Table
    collapsed: bool = False


class Subsection(NamedTuple):
    anchor: str
    title: str
    intro: str
    figures: tuple[Figure, ...] = ()
    mount: str | None = None
    """The name of the grid or chart that the page's script draws here."""


def subsections(section: SuiteSection) -> list[Subsection]:
    """The leaderboard is always first."""
    pairs = len(section.suite.differences)
    shown = f"The first {MAX_TABLE_ROWS} of {pairs:,} pairs" if pairs > MAX_TABLE_ROWS else "Every pair, case by case"
    rate = "share of valid output" if section.valid_output_only else "pass rate"
    basis = "mean reward" if has_partial_rewards(section.entries) else rate
    ranked = f"Ranked by {basis}. " if len(section.entries) > 1 else ""
    first = Subsection(
        "leaderboard",
        "Leaderboard",
        f"{ranked}The 95% confidence interval (CI) says how far a {rate} could move on other such cases.",
        _not_empty(Figure(shown, section.pairs, collapsed=True)),
    )
    others = [
        Subsection(
            "trend",
            "Trend",
            f"Each agent's {rate} and its interval, from the oldest run to the newest.",
            mount="trend" if section.has_trend else None,
        ),
        Subsection(
            "cases", "Cases", "Open a case to see the answers side by side. Arrow keys move; Enter opens.", mount="grid"
        ),
        Subsection(
            "metrics", "Metrics", "Each agent over the whole suite.", _not_empty(Figure("Metrics", section.metrics))
        ),
        Subsection(
            "categories",
            "Categories",
            f"Each category's {rate}, with its 95% interval. In a category of few cases, a wide gap can be chance.",
            _not_empty(Figure("Categories", section.categories)),
        ),
        Subsection(
            "failures",
            "Failures",
            "Attempts that failed or were not graded, by the cause that their evidence shows.",
            _not_empty(Figure("Failures", section.failures)),
        ),
        Subsection(
            "latency",
            "Latency",
            "How long the attempts took, after warming up.",
            mount="latency" if any(entry.latency_s for entry in section.entries) else None,
        ),
        Subsection(
            "timeline",
            "Timeline",
            "Who worked when. Agents that overlap on one endpoint slow each other.",
            mount="timeline" if any(run.waves for run in section.runs.values()) else None,
        ),
        Subsection(
            "setup",
            "Setup",
            "What was measured, and under which conditions.",
            _not_empty(Figure("Agents", section.profiles), Figure("Runs", section.conditions)),
        ),
    ]
    return [first, *(part for part in others if part.figures or part.mount)]


def _not_empty(*figures: Figure) -> tuple[Figure, ...]:
    return tuple(figure for figure in figures if figure.table.columns)
