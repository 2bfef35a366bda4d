"""Every way in which the candidate's answers may be worse, tested so that noise reverts at most 5% of changes.

The tests share that 5%. Overall reward has two thirds of it, which five lost cases are enough for. Timeouts, single
agents, single suites and P0 cases share the rest. What looks worse without being proven so holds the change instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from fleet.analysis.pairing import REWARD, TIMEOUTS, Pair, difference
from fleet.analysis.statistics import ALPHA, Paired, fisher_lower, shared_level
from fleet.analysis.wording import counted, p_is, points, some


@dataclass(frozen=True, slots=True)
class _Test:
    p_value: float
    least_p: float
    finding: str
    holds: bool
    """Whether, unproven, it still stands in the way of a promotion."""
    p0: bool = False


@dataclass
class Regressions:
    proven: list[str] = field(default_factory=list)
    suspected: list[str] = field(default_factory=list)
    p0_broken: int = 0
    p0_declared: int = 0
    p0_failing: list[str] = field(default_factory=list)
    """P0 cases that fail on the candidate, but no more than on the baseline."""


class Labels:
    """Names a pair or a case only as fully as is needed to tell it from the others."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.many_suites = len({pair.suite for pair in pairs}) > 1
        self.many_agents = len({pair.name for pair in pairs}) > 1

    def of(self, pair: Pair) -> str:
        if self.many_suites and self.many_agents:
            return f"{pair.name} on {pair.suite}"
        return pair.suite if self.many_suites else pair.name

    def where(self, pair: Pair) -> str:
        return f" for {self.of(pair)}" if self.many_suites or self.many_agents else ""


def find_regressions(
    pairs: Sequence[Pair], twins: Sequence[Pair], reward: Paired, timeouts: Paired, unchanged: bool
) -> Regressions:
    """`twins` is `pairs` with same-profile hosts pooled. `unchanged` says that the two sides are configured alike."""
    found = Regressions()
    tests = [*_p0_tests(twins, unchanged, found), _timeout_test(timeouts, "", holds=True)]
    if len(pairs) > 1:
        labels = Labels(pairs)
        # Pooled twins are tested too: together they can show a loss that none of them has the data for.
        for pair in dict.fromkeys((*pairs, *(twins if len(twins) > 1 else ()))):
            tests.append(_reward_test(difference([pair], REWARD), labels.where(pair)))
            holds = len(twins) > 1 and pair in twins
            tests.append(_timeout_test(difference([pair], TIMEOUTS), labels.where(pair), holds))

    overall = _reward_test(reward, "")
    rivals = any(test.least_p < ALPHA or test.p0 for test in tests)
    own_level = ALPHA * 2 / 3 if rivals else ALPHA
    rest = ALPHA - own_level if overall.least_p < own_level else ALPHA
    level = shared_level([test.least_p for test in tests], rest)
    for test, limit in ((overall, own_level), *((test, level) for test in tests)):
        if test.p_value < limit:
            found.proven.append(f"{test.finding} ({p_is(test.p_value)}).")
            found.p0_broken += test.p0
        elif test.holds:
            advice = " Run both sides with more --repeats to tell." if test.p0 else ""
            found.suspected.append(f"{test.finding}, which may be noise ({p_is(test.p_value)}).{advice}")
    return found


def _reward_test(test: Paired, where: str) -> _Test:
    finding = (
        f"Mean reward fell by {points(test.mean)}{where}: {counted(test.losses, 'case')} worse, {test.gains:,} better"
    )
    return _Test(test.p_lower, test.least_p, finding, holds=test.p_lower < ALPHA)


def _timeout_test(test: Paired, where: str, holds: bool) -> _Test:
    finding = f"The timeout rate rose by {points(test.mean)}{where}, on {counted(test.gains, 'case')}"
    return _Test(test.p_higher, test.least_p, finding, holds=holds and test.mean > 1e-12)


def _p0_tests(twins: Sequence[Pair], unchanged: bool, found: Regressions) -> Iterator[_Test]:
    labels = Labels(twins)
    for pair in twins:
        p0 = [(name, before, after) for name, before, after in pair.cases() if before.p0 or after.p0]
        found.p0_declared += len(p0)
        broken = []
        noisy = bool(p0) and unchanged and _flips_both_ways(pair)
        for name, before, after in p0:
            # With nothing changed, and other cases flipping both ways, one failure of a P0 case is the same noise.
            if before.passes == before.attempts and not after.passes and not (noisy and after.attempts < 3):
                broken.append(name)
                continue
            if after.passes < after.attempts and after.pass_rate >= before.pass_rate:
                found.p0_failing.append(name + labels.where(pair))
            passes, attempts = before.passes + after.passes, before.attempts + after.attempts
            if 0 < passes < attempts:
                fewest = max(0, passes - before.attempts)
                yield _Test(
                    fisher_lower(after.passes, after.attempts, before.passes, before.attempts),
                    fisher_lower(fewest, after.attempts, passes - fewest, before.attempts),
                    f"P0 case {name} went from {before.passes} of {before.attempts} to {after.passes} of "
                    f"{after.attempts}{labels.where(pair)}",
                    holds=after.pass_rate < before.pass_rate,
                    p0=True,
                )
        if broken:
            found.p0_broken += len(broken)
            subject, verb = ("case", "fails") if len(broken) == 1 else ("cases", "fail")
            found.proven.append(
                f"P0 {subject} {some(broken, 10)} always passed on the baseline and now {verb}{labels.where(pair)}."
            )


def _flips_both_ways(pair: Pair) -> bool:
    moves = [(after.pass_rate - before.pass_rate, before.p0) for _, before, after in pair.cases()]
    return any(move > 0 for move, _ in moves) and any(move < 0 and not p0 for move, p0 in moves)
