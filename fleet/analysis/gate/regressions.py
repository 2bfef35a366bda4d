"""Every way in which the candidate's answers may be worse, tested so that noise reverts at most 5% of changes.

The tests share that 5%. Overall reward has two thirds of it, which five lost cases are enough for. Timeouts, single
agents, single suites and P0 cases share the rest. What looks worse without being proven so holds the change instead.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fleet.analysis.gate.pairing import REWARD, TIMEOUTS, Pair, difference
from fleet.analysis.scores import CaseScore
from fleet.analysis.statistics import ALPHA, Paired, fisher_lower, paired, shared_level
from fleet.analysis.wording import counted, p_is, points, some

_LEVEL_ALONE = 0.04
"""With many cases a test spends all of its level, so the full 5% would leave identical agents right at the limit."""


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
    """P0 cases that fail on the candidate, much as they did on the baseline."""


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
    pairs: Sequence[Pair], replicas: Sequence[Pair], reward: Paired, timeouts: Paired, unchanged: bool
) -> Regressions:
    """`replicas` is `pairs` with same-profile hosts pooled. `unchanged`: the sides are configured alike."""
    found = Regressions()
    tests = [*_p0_tests(replicas, unchanged, found), _timeout_test(timeouts, "", holds=True)]
    if len(pairs) > 1:
        labels = Labels(pairs)
        # Pooled replicas are tested too: together they can show a loss that none of them has the data for.
        for pair in dict.fromkeys((*pairs, *(replicas if len(replicas) > 1 else ()))):
            tests.append(_reward_test(difference([pair], REWARD), labels.where(pair)))
            holds = len(replicas) > 1 and pair in replicas
            tests.append(_timeout_test(difference([pair], TIMEOUTS), labels.where(pair), holds))

    overall = _reward_test(reward, "")
    rivals = any(test.least_p < ALPHA or (test.p0 and test.least_p < 1) for test in tests)
    own_level = ALPHA * 2 / 3 if rivals else _LEVEL_ALONE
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


def _p0_tests(replicas: Sequence[Pair], unchanged: bool, found: Regressions) -> Iterator[_Test]:
    labels = Labels(replicas)
    for pair in replicas:
        p0 = [(name, before, after) for name, before, after in pair.cases() if before.p0 or after.p0]
        found.p0_declared += len(p0)
        where = labels.where(pair)
        lost = {name: after for name, before, after in p0 if before.pass_rate == 1 and not after.passes}
        if lost and unchanged and _looks_like_noise(pair, lost):
            lost = {}
        for name, before, after in p0:
            if name in lost or before.pass_rate == after.pass_rate == 1:
                continue
            test = _p0_test(f"P0 case {name}", before, after, where)
            if after.pass_rate < 1 and not test.holds:
                found.p0_failing.append(name + where)
            yield test
        if lost:
            found.p0_broken += len(lost)
            subject, verb = ("case", "fails") if len(lost) == 1 else ("cases", "fail")
            once = any(after.attempts == 1 for after in lost.values())
            found.proven.append(
                f"P0 {subject} {some(list(lost), 10)} always passed on the baseline and now {verb}{where}."
                + " If answers vary between attempts, run both sides with --repeats 3." * once
            )


def _p0_test(name: str, before: CaseScore, after: CaseScore, where: str) -> _Test:
    passes = before.passes + after.passes
    fewest = max(0, passes - before.attempts)
    p_value = fisher_lower(after.passes, after.attempts, before.passes, before.attempts)
    # A case that was already flaky dips half of the time, however many repeats there are.
    fell = after.pass_rate < before.pass_rate and (not before.flaky or not after.passes or p_value < ALPHA)
    return _Test(
        p_value,
        fisher_lower(fewest, after.attempts, passes - fewest, before.attempts),
        f"{name} went from passing {before.passes} of {before.attempts} to {after.passes} of {after.attempts}{where}",
        holds=fell,
        p0=True,
    )


def _looks_like_noise(pair: Pair, lost: Mapping[str, CaseScore]) -> bool:
    """Whether sides that are configured alike show the kind of variation that would also explain the lost P0 cases."""
    if all(after.attempts >= 3 for after in lost.values()):
        return any(before.p0 and (before.flaky or after.flaky) for _, before, after in pair.cases())
    others = paired(after.pass_rate - before.pass_rate for name, before, after in pair.cases() if name not in lost)
    return others.gains + others.losses > 0 and others.p_higher >= ALPHA
