"""Paired tests and intervals over per-case differences (Miller 2024, arXiv:2411.00640).

Everything is deterministic and needs only the standard library, because every run's report comes through here.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

ALPHA = 0.05
POWER = 0.8

_NORMAL = NormalDist()
_DIGITS = 12
_FINEST_GRID = 1 << 14
_COARSEST_GRID = 256
_ENUMERATED = 8
_COUNTING_BUDGET = 50_000_000
"""Bit operations: a few milliseconds."""
_CONVOLUTION_BUDGET = 100_000
"""Multiplications: a few tens of milliseconds."""


@dataclass(frozen=True, slots=True)
class Paired:
    """What a list of differences, one for each case, shows."""

    cases: int
    gains: int
    losses: int
    mean: float
    mean_square: float
    interval: tuple[float, float]
    """95%, of the mean."""
    p_higher: float
    p_lower: float

    @property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * min(self.p_higher, self.p_lower))

    @property
    def least_p(self) -> float:
        """The smallest one-sided p-value possible: the one if every difference had the same sign."""
        return 0.5 ** (self.gains + self.losses)

    def detectable(self, level: float = ALPHA) -> float:
        """The smallest true difference that a one-sided test at `level` finds four times in five, or 1 if none."""
        low, high = 0.0, 1.0
        for _ in range(20):
            effect = (low + high) / 2
            low, high = (low, effect) if self.cases_to_show(effect, level) <= self.cases else (effect, high)
        return high

    def cases_to_show(self, effect: float, level: float = ALPHA) -> int:
        """How many cases like these a one-sided test at `level` needs to find `effect` four times in five.

        This is the sample size of McNemar's test (Connor 1987), with a continuity correction that grows from one case
        to two as more cases differ. Any part of `effect` beyond the difference seen is taken to come from further
        cases that flip, which is the noisiest way for it to arise.
        """
        square = min(max(1.0, self.mean_square), self.mean_square + max(0.0, effect - abs(self.mean)))
        noise = _NORMAL.inv_cdf(1 - level) * math.sqrt(square)
        noise += _NORMAL.inv_cdf(POWER) * math.sqrt(max(0.0, square - effect**2))
        correction = 1 + min(1.0, square)
        # Solves effect * n = noise * sqrt(n) + correction for n.
        return math.ceil(((noise + math.sqrt(noise**2 + 4 * effect * correction)) / (2 * effect)) ** 2)


def paired(differences: Iterable[float]) -> Paired:
    """The sign-flip permutation test, which on pass-or-fail data is the exact McNemar test."""
    counts: Counter[float] = Counter()
    for value, count in Counter(differences).items():
        counts[round(value, _DIGITS)] += count
    cases = counts.total()
    del counts[0]
    sums = [math.fsum(value**power * count for value, count in counts.items()) for power in (1, 2, 3)]
    limit = max([1.0, *map(abs, counts)])
    gains = sum(count for value, count in counts.items() if value > 0)
    return Paired(
        cases,
        gains,
        counts.total() - gains,
        sums[0] / (cases or 1),
        sums[1] / (cases or 1),
        (_bound(cases, sums, -limit), _bound(cases, sums, limit)),
        *_tails(counts),
    )


def _bound(cases: int, sums: Sequence[float], extreme: float) -> float:
    """One end of the mean's 95% interval, from the sums of the differences, of their squares and of their cubes.

    This is Gaffke's bound for a bounded mean (Learned-Miller and Thomas 2019, arXiv:1905.06208): add one case at
    `extreme`, weight the cases at random, and take a percentile of the weighted mean. Student's interval is too narrow
    when few cases differ; this one allows for a large difference that the suite happened to miss. The paper samples
    the weights. Here the percentile comes from their first three moments (Cornish-Fisher), so it needs no seed.
    """
    size = cases + 1
    mean, square, cube = ((total + extreme**power) / size for power, total in enumerate(sums, 1))
    spread = square - mean**2
    if spread < 1e-12 * square:
        return extreme
    deviation = math.sqrt(spread / (size + 1))
    third_moment = 2 * (cube - 3 * mean * square + 2 * mean**3) / ((size + 1) * (size + 2))
    z = math.copysign(_NORMAL.inv_cdf(1 - ALPHA / 2), extreme)
    bound = mean + z * deviation + (z * z - 1) / 6 * third_moment / deviation**2
    return max(-abs(extreme), min(abs(extreme), bound))


def _tails(counts: Mapping[float, int]) -> tuple[float, float]:
    """The chances that random signs give a sum at least, and at most, the one seen."""
    sizes = {abs(value) for value in counts}
    if len(sizes) <= 1:
        flips, gains = sum(counts.values()), sum(count for value, count in counts.items() if value > 0)
        return _binomial_tail(gains, flips), _binomial_tail(flips - gains, flips)
    largest, flips = max(sizes), sum(counts.values())
    own_grid = _own_grid(sizes, largest)
    affordable = _COUNTING_BUDGET * largest / flips**2 / sum(abs(value) * count for value, count in counts.items())
    if own_grid and own_grid <= affordable:
        grid = own_grid
    elif affordable >= _COARSEST_GRID:
        # Rounding sizes to a grid ignores their signs, so the test stays exact; it only weighs the cases less finely.
        grid = min(int(affordable), _FINEST_GRID)
    else:
        return _approximate_tails(counts, largest / own_grid if own_grid else 0.0)
    return _counted_tails(Counter(round(value / largest * grid) for value in Counter(counts).elements()))


def _approximate_tails(counts: Mapping[float, int], continuity: float) -> tuple[float, float]:
    """For many differences. The few largest may dominate, so their signs are enumerated; the rest sum to a normal."""
    sizes = sorted(map(abs, Counter(counts).elements()), reverse=True)
    gaps = [math.fsum(value * count for value, count in counts.items())]
    for size in sizes[:_ENUMERATED]:
        gaps = [gap + signed for gap in gaps for signed in (size, -size)]
    scale = math.sqrt(2) * math.hypot(*sizes[_ENUMERATED:])
    higher, lower = (sum(math.erfc((sign * gap - continuity) / scale) for gap in gaps) for sign in (1, -1))
    return higher / len(gaps) / 2, lower / len(gaps) / 2


def _own_grid(sizes: Iterable[float], largest: float) -> int | None:
    """The fewest steps into which `largest` can be cut so that every size is a whole number of steps, if few do."""
    grid = 1
    for size in sizes:
        ratio = Fraction(size / largest).limit_denominator(1000)
        grid = math.lcm(grid, ratio.denominator)
        if grid > _FINEST_GRID or abs(ratio - size / largest) > 1e-9:
            return None
    return grid


def _counted_tails(steps: Counter[int]) -> tuple[float, float]:
    """Count all sign patterns, by expanding the product of (1 + x^size). Its coefficients are packed in one integer."""
    flips = steps.total()
    width = flips + 1
    product = 1
    for size in sorted(map(abs, steps.elements())):
        product += product << (size * width)
    seen = sum(step * count for step, count in steps.items() if step > 0)
    digit = (1 << width) - 1
    upper = product >> (seen * width)
    at_least = upper % digit  # A number modulo (base - 1) is the sum of its digits.
    return at_least / (1 << flips), ((1 << flips) - at_least + (upper & digit)) / (1 << flips)


def _binomial_tail(heads: int, tosses: int) -> float:
    """The chance of at least `heads` with a fair coin."""
    if heads <= 0:
        return 1.0
    if 2 * heads <= tosses:
        return 1 - _binomial_tail(tosses - heads + 1, tosses)
    term, total = math.comb(tosses, heads) / (1 << tosses), 0.0
    while term > total * 1e-17:
        total += term
        term *= (tosses - heads) / (heads + 1)
        heads += 1
    return total


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted for their number (Holm 1979), in the order given."""
    adjusted = [0.0] * len(p_values)
    floor = 0.0
    for position, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - position) * p_values[index]))
    return adjusted


def shared_level(least_p_values: Sequence[float], alpha: float) -> float:
    """The level for each of several tests, not counting those that could never reach it (Tarone 1990)."""
    tests = 1
    while sum(least < alpha / tests for least in least_p_values) > tests:
        tests += 1
    return alpha / tests


class PassCounts(NamedTuple):
    """The attempts at one case, before a change and after it."""

    passes_before: int
    attempts_before: int
    passes_after: int
    attempts_after: int

    @property
    def possible(self) -> range:
        """How many of the passes on both sides together could have come after the change."""
        passes = self.passes_before + self.passes_after
        return range(max(0, passes - self.attempts_before), min(passes, self.attempts_after) + 1)

    def chances(self) -> list[float]:
        """The chance of each count in `possible`, if the change made no difference (hypergeometric)."""
        passes = self.passes_before + self.passes_after
        ways = math.comb(self.attempts_before + self.attempts_after, passes)
        return [
            math.comb(self.attempts_after, k) * math.comb(self.attempts_before, passes - k) / ways
            for k in self.possible
        ]


def fisher_lower(cases: Sequence[PassCounts]) -> tuple[float, float]:
    """The chance of so few passes after the change if it made no difference, and the least that chance could be.

    For one case this is Fisher's exact test. For several it is the exact form of the Cochran-Mantel-Haenszel test.
    """
    tables = [case.chances() for case in cases]
    seen = sum(case.passes_after - case.possible[0] for case in cases)
    least = math.prod(chances[0] for chances in tables)
    if len(tables) > 1 and seen * sum(map(len, tables)) > _CONVOLUTION_BUDGET:
        means = [sum(k * chance for k, chance in enumerate(chances)) for chances in tables]
        squares = sum(k * k * chance for chances in tables for k, chance in enumerate(chances))
        return NormalDist(sum(means), math.sqrt(squares - sum(mean**2 for mean in means))).cdf(seen + 0.5), least
    totals = [1.0] + [0.0] * seen
    for chances in tables:
        totals = [sum(totals[n - k] * chance for k, chance in enumerate(chances[: n + 1])) for n in range(seen + 1)]
    return min(1.0, sum(totals)), least


def pass_at_k(attempts: int, passes: int, k: int) -> float:
    """The chance that at least one of `k` attempts passes (Chen et al. 2021, arXiv:2107.03374)."""
    return 1 - math.comb(attempts - passes, k) / math.comb(attempts, k)


def pass_all_k(attempts: int, passes: int, k: int) -> float:
    """pass^k: the chance that all of `k` attempts pass (Yao et al. 2024, arXiv:2406.12045)."""
    return math.comb(passes, k) / math.comb(attempts, k)
