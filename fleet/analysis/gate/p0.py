"""Whether the cases that must never break (priority P0) still pass.

One failed attempt cannot tell a broken case from a flaky one. So a P0 case that got worse always stops a promotion,
but it reverts the change only when chance is an unlikely cause. Until then the case is called disputed.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fleet.analysis.gate.pairing import Pair, PairNames
from fleet.analysis.gate.verdict import DisputedCase
from fleet.analysis.scores import CaseScore
from fleet.analysis.statistics import ALPHA, PassCounts, fisher_lower, shared_level
from fleet.analysis.wording import counted, p_is, some

_LEVEL = 0.016
"""Just over 1/64, which is the most often that chance turns three passes into three failures."""
_RECHECK_LEVEL = 0.004
P0_LEVEL = _LEVEL + _RECHECK_LEVEL
"""The part of the gate's 5% of false reverts that P0 cases may use."""

_ENOUGH_ATTEMPTS = 3
"""How many like results it takes to believe that a case always passes, or always fails."""


@dataclass(frozen=True, eq=False)
class _P0Case:
    pair: Pair
    id: str
    where: str
    """Its agent and suite, as far as they are needed to tell it from other cases."""
    before: CaseScore
    after: CaseScore

    @property
    def counts(self) -> PassCounts:
        return PassCounts(self.before.passes, self.before.attempts, self.after.passes, self.after.attempts)

    @property
    def attempts(self) -> int:
        return min(self.before.attempts, self.after.attempts)

    @property
    def varies(self) -> bool:
        return 0 < self.before.passes + self.after.passes < self.before.attempts + self.after.attempts

    @property
    def fell(self) -> bool:
        return self.after.pass_rate < self.before.pass_rate

    @property
    def lost(self) -> bool:
        return self.before.pass_rate == 1 and not self.after.passes

    def __str__(self) -> str:
        return "{} went from passing {} of {} to {} of {}".format(self.id + self.where, *self.counts)


@dataclass
class P0Findings:
    declared: int = 0
    """How many P0 cases have their content checked."""
    any_varies: bool = False
    broken: int = 0
    proven: list[str] = field(default_factory=list)
    """Reasons to revert."""
    suspected: list[str] = field(default_factory=list)
    """Reasons to hold."""
    disputed: list[DisputedCase] = field(default_factory=list)
    unsteady: list[str] = field(default_factory=list)
    """The cases that failed at times on the candidate, but are not worse than on the baseline."""
    rechecked: list[str] = field(default_factory=list)


def examine_p0(pairs: Sequence[Pair], rechecks: Sequence[Pair] = ()) -> P0Findings:
    """Both lists have replicas pooled. `rechecks` holds new attempts at the cases that `pairs` leaves disputed."""
    names = PairNames(pairs)
    cases = [
        _P0Case(pair, name, names.where(pair), before, after)
        for pair in pairs
        for name, before, after in pair.cases()
        if before.p0 or after.p0
    ]
    found = P0Findings(sum(case.pair.checks_content for case in cases), any(case.varies for case in cases))
    if lost := _clean_break(cases):
        subject, verb = ("case", "fails") if len(lost) == 1 else ("cases", "fail")
        found.broken = len(lost)
        found.proven.append(f"P0 {subject} {_listed(lost)} always passed on the baseline and now {verb}.")
        return found

    disputed = _test(cases, _LEVEL, found)
    again = {(pair.key, name): scores for pair in rechecks for name, *scores in pair.cases()}
    # The first attempts are left out. They chose these cases by looking bad, so they would bias the test.
    asked = {c: replace(c, before=new[0], after=new[1]) for c in disputed if (new := again.get((c.pair.key, c.id)))}
    disputed = [case for case in disputed if case not in asked] + _test(list(asked.values()), _RECHECK_LEVEL, found)
    found.rechecked = [f"P0 case {first}. Asked again, it {_passed(second)}." for first, second in asked.items()]
    found.unsteady = [case.id + case.where for case in cases if case.after.pass_rate < 1]
    found.disputed = [DisputedCase(suite=suite, id=name) for suite, name in {(c.pair.suite, c.id): c for c in disputed}]
    if disputed:
        advice = "" if asked else " (3 at least), or use `fleet experiment`, which asks such cases again"
        found.suspected.append(
            f"P0 case {some(list(map(str, disputed)), 10)}. That may be a break or may be noise. To tell, "
            f"run both sides with more --repeats{advice}."
        )
    return found


def _clean_break(cases: Sequence[_P0Case]) -> list[_P0Case]:
    """The cases that went from always passing to always failing, if that is too clean a pattern for chance.

    No P0 case may vary in any other way, and three or more attempts on each side must show the break: either at one
    case, or over all of an agent's P0 cases in a suite. Fisher's test would need more attempts than that.
    """
    lost = [case for case in cases if case.varies]
    if not all(case.lost for case in lost):
        return []
    by_pair = defaultdict(list)
    for case in cases:
        by_pair[case.pair].append(case)
    groups = [*([case] for case in lost), *(group for group in by_pair.values() if all(case.lost for case in group))]
    return lost if any(sum(case.attempts for case in group) >= _ENOUGH_ATTEMPTS for group in groups) else []


def _test(cases: Sequence[_P0Case], level: float, found: P0Findings) -> list[_P0Case]:
    """Test each case, and all of them together. Records the breaks that are proven, and returns the disputed cases."""
    varying = [case for case in cases if case.varies]
    alone = {case: fisher_lower([case.counts]) for case in varying}
    together, least = fisher_lower([case.counts for case in varying]) if len(varying) > 1 else (1.0, 1.0)
    level = shared_level([least, *(least for _, least in alone.values())], level)
    fallen = [case for case in varying if case.fell]
    if broken := [case for case in fallen if alone[case][0] < level]:
        found.proven += [f"P0 case {case} ({p_is(alone[case][0])})." for case in broken]
    elif together < level:
        broken = fallen
        found.proven.append(f"{counted(len(broken), 'P0 case')} got worse: {_listed(broken)} ({p_is(together)}).")
    found.broken += len(broken)

    def is_disputed(case: _P0Case) -> bool:
        if not case.after.passes:
            # If the baseline failed too, but in few attempts, its failures may have been bad luck that hides a break.
            return case.fell or case.before.attempts < _ENOUGH_ATTEMPTS
        # A case that was already flaky passes a little less often half of the time, however many repeats there are.
        return case.fell and (not case.before.flaky or min(alone[case][0], together) < ALPHA)

    return [] if broken else list(filter(is_disputed, cases))


def _listed(cases: Sequence[_P0Case]) -> str:
    """Such as "a and b for safety.json; c for other.json"."""
    ids = defaultdict(list)
    for case in cases:
        ids[case.where].append(case.id)
    return "; ".join(some(own, 10) + where for where, own in ids.items())


def _passed(case: _P0Case) -> str:
    return "passed {} of {} on the baseline and {} of {} on the candidate".format(*case.counts)
