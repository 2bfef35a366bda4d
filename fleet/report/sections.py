"""The order and wording of a chapter's sections. A section with nothing to show is left out."""

from typing import NamedTuple

from fleet.report.leaderboard import has_partial_rewards
from fleet.report.sheet import Sheet
from fleet.report.suite_section import LONGEST_SHEET, SuiteSection


class Exhibit(NamedTuple):
    label: str
    sheet: Sheet
    folded: bool = False


class Section(NamedTuple):
    anchor: str
    title: str
    lead: str
    exhibits: tuple[Exhibit, ...] = ()
    mount: str | None = None
    """What the page's script draws here."""


def sections(chapter: SuiteSection) -> list[Section]:
    """The leaderboard is always first."""
    pairs = len(chapter.suite.differences)
    every = f"The first {LONGEST_SHEET} of {pairs:,} pairs" if pairs > LONGEST_SHEET else "Every pair, case by case"
    basis = "mean reward" if has_partial_rewards(chapter.entries) else "pass rate"
    ranked = f"Ranked by {basis}. " if len(chapter.entries) > 1 else ""
    first = Section(
        "leaderboard",
        "Leaderboard",
        f"{ranked}The 95% confidence interval (CI) says how far a pass rate could move on other such cases.",
        _filled(Exhibit(every, chapter.pairs, folded=True)),
    )
    others = [
        Section(
            "trend",
            "Trend",
            "Each agent's pass rate and its interval, from the oldest run to the newest.",
            mount="trend" if chapter.has_trend else None,
        ),
        Section(
            "cases", "Cases", "Open a case to see the answers side by side. Arrow keys move; Enter opens.", mount="grid"
        ),
        Section(
            "metrics", "Metrics", "Each agent over the whole suite.", _filled(Exhibit("Metrics", chapter.measures))
        ),
        Section(
            "categories",
            "Categories",
            "Pass rates, with their 95% intervals. In a category of few cases, a wide gap can be chance.",
            _filled(Exhibit("Categories", chapter.categories)),
        ),
        Section(
            "failures",
            "Failures",
            "Attempts that did not pass, by the cause that their evidence shows.",
            _filled(Exhibit("Failures", chapter.failures)),
        ),
        Section(
            "latency",
            "Latency",
            "How long the attempts took, after warming up.",
            mount="latency" if any(entry.latency_s for entry in chapter.entries) else None,
        ),
        Section(
            "timeline",
            "Timeline",
            "Who worked when. Agents that overlap on one endpoint slow each other.",
            mount="timeline" if any(run.waves for run in chapter.runs.values()) else None,
        ),
        Section(
            "setup",
            "Setup",
            "What was measured, and under which conditions.",
            _filled(Exhibit("Agents", chapter.profiles), Exhibit("Runs", chapter.conditions)),
        ),
    ]
    return [first, *(section for section in others if section.exhibits or section.mount)]


def _filled(*exhibits: Exhibit) -> tuple[Exhibit, ...]:
    return tuple(exhibit for exhibit in exhibits if exhibit.sheet.columns)
