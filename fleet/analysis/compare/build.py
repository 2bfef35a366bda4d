"""Agents side by side: who is better, and which differences are only noise."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from operator import attrgetter, sub
from pathlib import Path

from fleet.analysis.compare.comparison import Comparison, Difference, Disagreement, Standing, SuiteComparison
from fleet.analysis.compare.metrics import with_metrics
from fleet.analysis.compare.standings import standing
from fleet.analysis.evidence import altered_evidence
from fleet.analysis.gate.pairing import REWARD, Pair, difference
from fleet.analysis.opening import left_out_warnings, without_repeats
from fleet.analysis.ranking import rank
from fleet.analysis.scores import Scores, asked_cases, score
from fleet.analysis.statistics import ALPHA, Paired, holm, paired
from fleet.analysis.wording import counted, p_is, points, some
from fleet.results.stored import Run
from fleet.results.summary import Measure, Summary

_Pair = tuple[str, str]


def compare_stored(runs: Sequence[Run], metrics: Sequence[Path] = ()) -> Comparison:
    """What `fleet compare` gives: `compare`, the figures of `--metric` scripts, and warnings about the stored runs."""
    runs = without_repeats(runs)
    comparison = with_metrics(compare(runs), runs, metrics)
    warnings = (*altered_evidence(runs), *left_out_warnings(runs), *comparison.warnings)
    return comparison.model_copy(update={"warnings": warnings})


def compare(runs: Sequence[Run], disagreements: bool = True) -> Comparison:
    """Compare every agent of `runs` with the others that answered the same cases. Walks each run's rows once.

    Without `disagreements` they are not listed, which saves memory on a very large run.
    """
    alike: dict[tuple[str, str, frozenset[str] | None], dict[int, Run]] = {}
    for index, run in enumerate(runs):
        alike.setdefault((run.summary.suite_sha256, run.summary.verifier, asked_cases(run)), {})[index] = run
    groups = [_SuiteGroup(group) for group in alike.values()]
    p_values = [test.p_two_sided for group in groups for test in group.tests.values()]
    adjusted = iter(holm(p_values))
    # The one-sided level that a gap must reach to be real whatever the other pairs show: Holm's strictest, halved.
    level = ALPHA / 2 / max(1, len(p_values))
    suites = tuple(
        group.conclude({pair: next(adjusted) for pair in group.tests}, level, disagreements) for group in groups
    )
    return Comparison(suites=suites, warnings=tuple(_warnings(groups)))


class _SuiteGroup:
    """The runs that asked the same cases of one suite, under one verifier."""

    def __init__(self, runs: Mapping[int, Run]) -> None:
        self.summary: Summary = next(iter(runs.values())).summary
        self.scores: dict[str, Scores] = {}
        standings = []
        for (index, run), prefix in zip(runs.items(), _prefixes(runs), strict=True):
            for agent in score(run):
                self.scores[prefix + agent.name] = agent
                standings.append(standing(prefix + agent.name, agent, index, run.summary))
        self.standings = [
            s.model_copy(update={"rank": number}) for s, number in rank(standings, attrgetter("complete"))
        ]
        complete = {s.name: self.scores[s.name].cases for s in self.standings if s.complete}
        first = next(iter(complete.values()), {})
        shared = [case for case in first if all(case in cases for cases in complete.values())]
        rewards = {name: [cases[case].mean_reward for case in shared] for name, cases in complete.items()}
        attempts = {name: [cases[case].attempts for case in shared] for name, cases in complete.items()}
        self.tests: dict[_Pair, Paired] = {
            (a, b): paired(map(sub, rewards[a], rewards[b]))
            if attempts[a] == attempts[b]
            else difference([Pair(self.summary.suite, self.scores[b], self.scores[a])], REWARD)
            for a, b in combinations(complete, 2)
        }

    def conclude(self, adjusted: Mapping[_Pair, float], level: float, disagreements: bool) -> SuiteComparison:
        differences = [
            Difference(
                better=better,
                worse=worse,
                delta=test.mean,
                interval=test.interval,
                wins=test.gains,
                losses=test.losses,
                p_value=test.p_two_sided,
                p_adjusted=adjusted[better, worse],
                real=adjusted[better, worse] < ALPHA and test.p_higher < test.p_lower,
                detectable=test.detectable(level),
            )
            for (better, worse), test in self.tests.items()
        ]
        standings = tuple(
            s.model_copy(update={"behind": tuple(d.better for d in differences if d.real and d.worse == s.name)})
            for s in self.standings
        )
        return SuiteComparison(
            suite=self.summary.suite,
            suite_sha256=self.summary.suite_sha256,
            verifier=self.summary.verifier,
            modality=self.summary.modality,
            measures=self.summary.measures,
            partial=self.summary.settings.cases is not None,
            standings=standings,
            differences=tuple(differences),
            disagreements=_disagreements({s.name: self.scores[s.name] for s in standings}) if disagreements else (),
            findings=tuple(_findings(standings, differences, self.summary.measures)),
        )


def _prefixes(runs: Mapping[int, Run]) -> list[str]:
    """A prefix for each run's agent names, where names repeat across runs: the run's label, or else its number."""
    names = [host.agent for run in runs.values() for host in run.summary.hosts]
    if len(set(names)) == len(names):
        return [""] * len(runs)
    labels = Counter(run.summary.label for run in runs.values())
    return [
        f"{run.summary.label}@" if run.summary.label and labels[run.summary.label] == 1 else f"#{index + 1}@"
        for index, run in runs.items()
    ]


def _disagreements(agents: Mapping[str, Scores]) -> tuple[Disagreement, ...]:
    if len(agents) < 2:
        return ()
    found = []
    for case in dict.fromkeys(case for agent in agents.values() for case in agent.cases):
        scores = {name: agent.cases[case] for name, agent in agents.items() if case in agent.cases}
        rates = [score.pass_rate for score in scores.values()]
        if gap := max(rates) - min(rates):
            passes = {name: (score.passes, score.attempts) for name, score in scores.items()}
            found.append((gap, Disagreement(id=case, category=next(iter(scores.values())).category, passes=passes)))
    return tuple(disagreement for _, disagreement in sorted(found, key=lambda entry: -entry[0]))


def _findings(standings: Sequence[Standing], differences: Sequence[Difference], measures: Measure) -> Iterator[str]:
    if not differences:
        return
    best = standings[0]
    real = [d for d in differences if d.better == best.name and d.real]
    noise = [d for d in differences if d.better == best.name and not d.real]
    if real:
        claim = "is really better" if measures == "quality" else "really gives valid output more often"
        least = min(real, key=attrgetter("delta"))
        low, high = least.interval
        yield (
            f"{best.name} {claim} than {some([d.worse for d in real])} ({p_is(max(d.p_adjusted for d in real))}). "
            f"The gap{f' to {least.worse}, the smallest,' if len(real) > 1 else ''} is {points(least.delta)}, "
            f"with a 95% interval of {100 * low:.1f} to {100 * high:.1f}."
        )
    if noise:
        # Rounded up, so that a gap of the stated size is still found four times in five.
        gap = math.ceil(1000 * max(d.detectable for d in noise)) / 1000
        hidden = "a true gap of almost any size" if gap >= 1 else f"a true gap under about {points(gap)}"
        yield (
            f"{best.name} cannot be told apart from {some([d.worse for d in noise])}"
            f"{'' if measures == 'quality' else ' in how often its output is valid'}. "
            f"On {counted(best.cases, 'case')}, {hidden} can pass for noise."
        )
    if others := [d for d in differences if d.better != best.name]:
        shown = [f"{d.better} over {d.worse}" for d in others if d.real]
        yield f"Among the others, {f'these gaps are real: {some(shown)}' if shown else 'no gap is more than noise'}."


def _warnings(groups: Sequence[_SuiteGroup]) -> Iterator[str]:
    for name, count in Counter(group.summary.suite for group in groups).items():
        if count > 1:
            yield (
                f"These runs of {name} differ in their cases or their verifier, so they are ranked apart. "
                "`fleet regrade` grades an old run by today's rules."
            )
    for group in groups:
        suite = group.summary.suite
        if (asked := group.summary.settings.cases) is not None:
            yield f"Only part of {suite} was run: {counted(len(asked), 'case')}."
        if incomplete := [s.name for s in group.standings if not s.complete]:
            yield f"Incomplete on {suite}, and so not ranked: {some(incomplete)}."
        if len(loads := sorted({group.scores[s.name].contention for s in group.standings if s.latency_s})) > 1:
            yield (
                f"Timings on {suite} were taken under different concurrency ({some(list(map(str, loads)))}). "
                "Do not compare them."
            )
