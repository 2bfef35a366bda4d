"""How often the gate promotes and reverts, for agents whose true pass rates are known. Seeded.

Each case has its own chance of passing. Every trial draws new cases and new answers, and puts them through the gate's
own pairing, tests and rules. The first trial of each scenario is also stored and put through `gate()` whole.

    python benchmarks/gate_simulation.py [--trials 1000] [TABLE...]
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fleet.analysis.gate.decision import ExternalChecks, GateInput
from fleet.analysis.gate.evaluate import gate
from fleet.experiment.recheck import RECHECK_ATTEMPTS, disputed_cases
from fleet.results.rows import Row
from fleet.results.stored import Run
from tests.support.runs import case_id, make_row, make_run, save_run

REPEATS = (1, 3, 10)
CASES = (20, 50, 100, 500)


@dataclass(frozen=True)
class Scenario:
    """The candidate always has another system prompt. Unless `gain` or `p0_broken` is set, that has no effect."""

    cases: int
    """In each suite, as is `p0_cases`."""
    repeats: int
    gain: float = 0.0
    agents: int = 1
    suites: int = 1
    timeouts: float = 0.0
    """The share of failures that are timeouts."""
    p0_cases: int = 0
    p0_chance: float = 1.0
    p0_broken: int = 0
    """How many P0 cases of the first suite the candidate never passes."""
    steady: bool = False
    """Whether the other cases always give the same answer."""
    candidate_repeats: int | None = None
    experiment: bool = False
    """Whether disputed P0 cases are asked again."""


@cache
def row(agent: int, case: int, mark: str, attempt: int, p0: bool) -> Row:
    return make_row(f"agent-{agent}", case_id(case), mark, attempt, priority="P0" if p0 else None)


@cache
def empty_run(agents: int, side: int, suite: int) -> Run:
    hosts = {f"agent-{agent}": {"profile": {"model": f"model-{agent}"}} for agent in range(agents)}
    identity = {"run_id": f"side-{side}", "suite": f"{suite}.json", "suite_sha256": f"{suite:064}"}
    return make_run(dict.fromkeys(hosts, "1"), hosts=hosts, profile={"system_prompt": f"Prompt {side}"}, **identity)


def draw_chances(scenario: Scenario, suite: int, rng: random.Random) -> tuple[dict[int, float], dict[int, float]]:
    """Each case's chance of passing, on the baseline and on the candidate."""
    before, after = {}, {}
    for case in range(scenario.cases):
        if case < scenario.p0_cases:
            before[case] = scenario.p0_chance
            after[case] = 0.0 if suite == 0 and case < scenario.p0_broken else scenario.p0_chance
        else:
            # Most cases are nearly always passed or nearly always failed. The mean is 60%.
            before[case] = float(rng.random() < 0.6) if scenario.steady else rng.betavariate(0.6, 0.4)
            # A gain turns the same share of every case's failures into passes.
            after[case] = before[case] + (1 - before[case]) * scenario.gain / 0.4
    return before, after


def draw_run(
    scenario: Scenario, side: int, suite: int, chances: Mapping[int, float], attempts: int, rng: random.Random
) -> Run:
    rows = [
        row(agent, case, mark, attempt, case < scenario.p0_cases)
        for agent in range(scenario.agents)
        for case, chance in chances.items()
        for attempt in range(1, attempts + 1)
        for mark in ["1" if rng.random() < chance else "t" if rng.random() < scenario.timeouts else "0"]
    ]
    return replace(empty_run(scenario.agents, side, suite), rows=rows)


def decide_once(scenario: Scenario, rng: random.Random, also_stored: bool) -> str:
    chances = [draw_chances(scenario, suite, rng) for suite in range(scenario.suites)]
    baseline, candidate = (
        [draw_run(scenario, side, suite, both[side], attempts, rng) for suite, both in enumerate(chances)]
        for side, attempts in enumerate((scenario.repeats, scenario.candidate_repeats or scenario.repeats))
    )
    sides = GateInput(baseline, candidate)
    if also_stored:
        with tempfile.TemporaryDirectory() as out:
            stored = ([save_run(run, out) for run in runs] for runs in (baseline, candidate))
            assert gate(*stored).decision == sides.decide(ExternalChecks()).decision
    rechecks = []
    for run, ids in disputed_cases(sides, None) if scenario.experiment else ():
        suite = int(Path(run.summary.suite).stem)
        asked = ({case: chance for case, chance in side.items() if case_id(case) in ids} for side in chances[suite])
        before, after = (draw_run(scenario, side, suite, own, RECHECK_ATTEMPTS, rng) for side, own in enumerate(asked))
        rechecks.append((before, after))
    return sides.decide(ExternalChecks(), rechecks).decision.removesuffix("-with-monitoring")


def shares(scenario: Scenario, trials: int, *decisions: str, digits: int = 1) -> str:
    rng = random.Random(repr(scenario))
    counts = Counter(decide_once(scenario, rng, trial == 0) for trial in range(trials))
    return " | ".join(f"{counts[decision] / trials:.{digits}%}" for decision in decisions)


def sizes_table(trials: int) -> Iterator[str]:
    yield "| Cases | Repeats | No effect: promoted | No effect: reverted | +5 points | +10 points | +20 points |"
    yield "|--:|--:|--:|--:|--:|--:|--:|"
    for cases in CASES:
        for repeats in REPEATS:
            errors = shares(Scenario(cases, repeats), trials, "promote", "revert")
            gains = (Scenario(cases, repeats, gain) for gain in (0.05, 0.1, 0.2))
            power = " | ".join(shares(gain, max(trials // 5, 1), "promote", digits=0) for gain in gains)
            yield f"| {cases} | {repeats} | {errors} | {power} |"


def noise_table(trials: int) -> Iterator[str]:
    flaky = Scenario(50, 1, p0_cases=5, p0_chance=0.9)
    coin = replace(flaky, p0_chance=0.5)
    scenarios = {
        "A third of the failures are timeouts; 3 repeats": Scenario(50, 3, timeouts=1 / 3),
        "Five different agents on each side; 3 repeats": Scenario(50, 3, agents=5),
        "Four suites; 3 repeats": Scenario(50, 3, suites=4),
        "1 repeat on the baseline, 10 on the candidate": Scenario(50, 1, candidate_repeats=10),
        "Five P0 cases that each pass 90% of the time; 1 repeat": flaky,
        "Those P0 cases, with no other case varying; 1 repeat": replace(flaky, steady=True),
        "Those P0 cases in each of four suites; 1 repeat": replace(flaky, suites=4),
        "Those P0 cases, asked again by `experiment`; 1 repeat": replace(flaky, experiment=True),
        "Those P0 cases; 3 repeats": replace(flaky, repeats=3),
        "Those P0 cases; 10 repeats": replace(flaky, repeats=10),
        "Those P0 cases, timeouts, three agents and two suites; 3 repeats": replace(
            flaky, repeats=3, agents=3, suites=2, timeouts=1 / 3
        ),
        "Three P0 cases that pass half of the time, asked again; 1 repeat": replace(coin, p0_cases=3, experiment=True),
        "One such case and timeouts, asked again; 3 repeats": replace(
            coin, p0_cases=1, repeats=3, timeouts=1 / 3, experiment=True
        ),
    }
    yield "| A change with no effect, 50 cases to a suite | Promoted | Reverted |"
    yield "|---|--:|--:|"
    for name, scenario in scenarios.items():
        yield f"| {name} | {shares(scenario, trials, 'promote', 'revert')} |"


def broken_table(trials: int) -> Iterator[str]:
    broken = Scenario(50, 1, gain=0.2, suites=2, p0_cases=5, p0_broken=1)
    flaky = replace(broken, p0_chance=0.9)
    scenarios = {
        "One of ten steady P0 cases; 1 repeat": broken,
        "One of ten steady P0 cases; 3 repeats": replace(broken, repeats=3),
        "One of ten steady P0 cases; 1 repeat, asked again": replace(broken, experiment=True),
        "All five in one suite; 1 repeat": replace(broken, p0_broken=5),
        "One of ten that pass 90% of the time; 1 repeat": flaky,
        "One of ten that pass 90% of the time; 3 repeats": replace(flaky, repeats=3),
        "One of ten that pass 90% of the time; 1 repeat, asked again": replace(flaky, experiment=True),
    }
    yield "| A gain of 20 points over two suites that breaks P0 cases | Promoted | Held | Reverted |"
    yield "|---|--:|--:|--:|"
    for name, scenario in scenarios.items():
        yield f"| {name} | {shares(scenario, trials, 'promote', 'hold', 'revert')} |"


TABLES = {"sizes": sizes_table, "noise": noise_table, "broken": broken_table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each scenario; a true gain takes a fifth as many")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; default: all")
    arguments = parser.parse_args()
    for name in arguments.tables or TABLES:
        for line in TABLES[name](arguments.trials):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
