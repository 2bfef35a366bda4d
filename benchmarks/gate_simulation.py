"""How often the gate promotes and reverts, for agents whose true pass rates are known. Seeded.

Each case has its own chance of passing. Every trial draws new cases and new answers, and puts them through the gate's
own pairing, tests and rules; the first trial of each cell is also stored and put through `gate()` whole.

    python benchmarks/gate_simulation.py [--trials 1000]
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fleet.analysis.gate.decision import ExternalChecks, GateInput
from fleet.analysis.gate.evaluate import gate
from fleet.results.rows import Row
from tests.support.runs import case_id, make_row, make_run, save_run

REPEATS = (1, 3, 10)
CASES = (20, 50, 100, 500)


@dataclass(frozen=True)
class World:
    cases: int
    repeats: int
    gain: float = 0.0
    agents: int = 1
    timeouts: float = 0.0
    """The share of failures that are timeouts."""
    p0_cases: int = 0
    p0_chance: float = 1.0
    candidate_repeats: int | None = None
    reworded: bool = False
    """Whether a variable differs, though it makes no difference."""


@cache
def row(agent: int, case: int, mark: str, attempt: int, p0: bool) -> Row:
    return make_row(f"agent-{agent}", case_id(case), mark, attempt, priority="P0" if p0 else None)


def simulate(world: World, trials: int) -> Counter[str]:
    rng = random.Random(repr(world))
    hosts = {f"agent-{agent}": {"profile": {"model": f"model-{agent}"}} for agent in range(world.agents)}
    prompts = (None, "Be brief." if world.reworded or world.gain else None)
    shells = [
        make_run(dict.fromkeys(hosts, "1"), hosts=hosts, profile={"system_prompt": prompt}, run_id=f"side-{side}")
        for side, prompt in enumerate(prompts)
    ]
    decisions: Counter[str] = Counter()
    for trial in range(trials):
        # Most cases are nearly always passed or nearly always failed. The mean is 60%.
        chances = [
            world.p0_chance if case < world.p0_cases else rng.betavariate(0.6, 0.4) for case in range(world.cases)
        ]
        # A gain turns the same share of every case's failures into passes.
        better = [chance + (1 - chance) * world.gain / 0.4 for chance in chances]
        sides = []
        repeats = (world.repeats, world.candidate_repeats or world.repeats)
        for shell, side, attempts in zip(shells, (chances, better), repeats, strict=True):
            rows = [
                row(agent, case, mark, attempt, case < world.p0_cases)
                for agent in range(world.agents)
                for case, chance in enumerate(side)
                for attempt in range(1, attempts + 1)
                for mark in ["1" if rng.random() < chance else "t" if rng.random() < world.timeouts else "0"]
            ]
            sides.append(replace(shell, rows=rows))
        decision = GateInput(sides[:1], sides[1:]).decide(ExternalChecks()).decision
        if trial == 0:
            with tempfile.TemporaryDirectory() as out:
                assert gate(save_run(sides[0], out), save_run(sides[1], out)).decision == decision
        decisions[decision.removesuffix("-with-monitoring")] += 1
    return decisions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for identical agents; power takes a fifth as many")
    trials = parser.parse_args().trials

    def errors(world: World) -> str:
        decisions = simulate(world, trials)
        return f"{decisions['promote'] / trials:.1%} | {decisions['revert'] / trials:.1%}"

    def power(world: World) -> str:
        fewer = max(trials // 5, 1)
        return f"{simulate(world, fewer)['promote'] / fewer:.0%}"

    print("| Cases | Repeats | Identical: promoted | Identical: reverted | +5 points | +10 points | +20 points |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for cases in CASES:
        for repeats in REPEATS:
            gains = " | ".join(power(World(cases, repeats, gain)) for gain in (0.05, 0.1, 0.2))
            print(f"| {cases} | {repeats} | {errors(World(cases, repeats))} | {gains} |", flush=True)

    flaky = World(50, 1, p0_cases=5, p0_chance=0.9)
    harder = {
        "A third of the failures are timeouts; 3 repeats": World(50, 3, timeouts=1 / 3),
        "Five different agents on each side; 3 repeats": World(50, 3, agents=5),
        "1 repeat on the baseline, 10 on the candidate": World(50, 1, candidate_repeats=10),
        "Five P0 cases that each pass 90% of the time; 1 repeat": flaky,
        "The same, on 20 cases": replace(flaky, cases=20),
        "The same, with 3 repeats": replace(flaky, repeats=3),
        "The same, with 10 repeats": replace(flaky, repeats=10),
        "Timeouts, five agents and those P0 cases together; 3 repeats": replace(
            flaky, repeats=3, agents=5, timeouts=1 / 3
        ),
        "Those P0 cases and a reworded prompt that has no effect; 3 repeats": replace(flaky, repeats=3, reworded=True),
        "The same, with 1 repeat": replace(flaky, reworded=True),
    }
    print("\n| Equal agents, 50 cases | Promoted | Reverted |\n|---|--:|--:|")
    for name, world in harder.items():
        print(f"| {name} | {errors(world)} |", flush=True)


if __name__ == "__main__":
    main()
