"""Whether reward or timeouts got worse, overall or for one agent or suite.

The tests share one chance of a false revert. Overall reward has two thirds of it, and the other tests share the rest.
Something that looks worse, but is not proven so, holds the change instead of reverting it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fleet.analysis.gate.pairing import REWARD, TIMEOUTS, Pair, PairNames, difference
from fleet.analysis.statistics import ALPHA, Paired, shared_level
from fleet.analysis.wording import counted, p_is, points

_SHARE_WHEN_ALONE = 0.8
"""With many cases a test uses all of its level, so the whole level would leave identical agents right at the limit."""


@dataclass(frozen=True, slots=True)
class _RegressionTest:
    p_value: float
    least_p: float
    finding: str
    holds: bool
    """Whether it stops a promotion even when it is not proven."""


@dataclass
class Regressions:
    proven: list[str] = field(default_factory=list)
    """Reasons to revert."""
    suspected: list[str] = field(default_factory=list)
    """Reasons to hold."""


def find_regressions(
    pairs: Sequence[Pair], replicas: Sequence[Pair], reward: Paired, timeouts: Paired, level: float
) -> Regressions:
    """`replicas` is `pairs` with same-profile hosts pooled. `level` is the allowed chance of a false revert."""
    tests = [_timeout_test(timeouts, "", holds=True)]
    if len(pairs) > 1:
        names = PairNames(pairs)
        # Pooled replicas are tested too: together they can show a loss that none of them has the data for.
        for pair in dict.fromkeys((*pairs, *(replicas if len(replicas) > 1 else ()))):
            tests.append(_reward_test(difference([pair], REWARD), names.where(pair), pair.checks_content))
            holds = len(replicas) > 1 and pair in replicas
            tests.append(_timeout_test(difference([pair], TIMEOUTS), names.where(pair), holds))

    # `reward` leaves out the suites that check no content. If there are no others, valid output is the main test.
    checks_content = any(pair.checks_content for pair in pairs)
    overall = _reward_test(reward if checks_content else difference(pairs, REWARD), "", checks_content)
    own_level = level * (2 / 3 if any(test.least_p < ALPHA for test in tests) else _SHARE_WHEN_ALONE)
    rest = level - own_level if overall.least_p < own_level else level
    each_level = shared_level([test.least_p for test in tests], rest)
    found = Regressions()
    for test, limit in ((overall, own_level), *((test, each_level) for test in tests)):
        if test.p_value < limit:
            found.proven.append(f"{test.finding} ({p_is(test.p_value)}).")
        elif test.holds:
            found.suspected.append(f"{test.finding}, which may be noise ({p_is(test.p_value)}).")
    return found


def _reward_test(test: Paired, where: str, checks_content: bool) -> _RegressionTest:
    finding = (
        f"{'Mean reward' if checks_content else 'Valid output'} fell by {points(test.mean)}{where}: "
        f"{counted(test.losses, 'case')} worse, {test.gains:,} better"
    )
    return _RegressionTest(test.p_lower, test.least_p, finding, holds=test.p_lower < ALPHA)


def _timeout_test(test: Paired, where: str, holds: bool) -> _RegressionTest:
    finding = f"The timeout rate rose by {points(test.mean)}{where}, on {counted(test.gains, 'case')}"
    return _RegressionTest(test.p_higher, test.least_p, finding, holds=holds and test.mean > 1e-12)
