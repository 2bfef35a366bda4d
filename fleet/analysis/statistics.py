"""Paired tests and intervals over per-case differences (Miller 2024, arXiv:2411.00640).

Everything is deterministic and needs only the standard library, because every run's report comes through here.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist

ALPHA = 0.05
POWER = 0.8

_NORMAL = NormalDist()
_DIGITS = 12
_FINEST_GRID = 1 << 14
_COARSEST_GRID = 256
_ENUMERATED = 8
_COUNTING_BUDGET = 50_000_000
"""Bit operations: a few milliseconds."""


@dataclass(frozen=True, slots=True)
class Paired:
    """What a list of differences, one for each case, shows."""

    cases: int
    gains: int
    losses: int
    mean: float
    mean_square: float
    p_higher: float
    p_lower: float

    @property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * min(self.p_higher, self.p_lower))

    @property
    def least_p(self) -> float:
        """The one-sided p-value if every difference had pointed the same way."""
        return 0.5 ** (self.gains + self.losses)

    @property
    def interval(self) -> tuple[float, float]:
        """Student's 95% interval of the mean."""
        spread = self.mean_square - self.mean**2
        if self.cases > 1 and spread > 1e-9 * self.mean_square:
            half = student_975(self.cases - 1) * math.sqrt(spread / (self.cases - 1))
            low, high = self.mean - half, self.mean + half
            return (max(low, -1.0), min(high, 1.0)) if self.mean_square <= 1 else (low, high)
        # Cases that all agree do not prove that every case would: allow for the share that may have gone unseen.
        unseen = 1 - ALPHA ** (1 / self.cases) if self.cases else 1.0
        scale = max(1.0, abs(self.mean))
        return self.mean - unseen * (scale + self.mean), self.mean + unseen * (scale - self.mean)

    def detectable(self) -> float:
        """The smallest true difference that this many cases would show four times in five."""
        if not self.cases:
            return 1.0
        # However quiet the data, the exact test needs five cases to flip, which 6.7 expected flips give at this power.
        return min(1.0, max(_reach() * math.sqrt(self.mean_square / self.cases), 6.7 / self.cases))

    def cases_to_show(self, effect: float) -> int:
        """How many cases like these would show a true difference of `effect` four times in five."""
        return math.ceil(max(_reach() ** 2 * self.mean_square / effect**2, 6.7 / abs(effect)))


def _reach() -> float:
    return _NORMAL.inv_cdf(1 - ALPHA) + _NORMAL.inv_cdf(POWER)


def paired(differences: Iterable[float]) -> Paired:
    """The sign-flip permutation test, which on pass-or-fail data is the exact McNemar test."""
    counts: Counter[float] = Counter()
    for value, count in Counter(differences).items():
        counts[round(value, _DIGITS)] += count
    cases = counts.total()
    del counts[0]
    gains = sum(count for value, count in counts.items() if value > 0)
    return Paired(
        cases,
        gains,
        counts.total() - gains,
        math.fsum(value * count for value, count in counts.items()) / (cases or 1),
        math.fsum(value * value * count for value, count in counts.items()) / (cases or 1),
        *_tails(counts),
    )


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
    """For many differences. The largest get every sign in turn, since a few may outweigh the rest, which are normal."""
    sizes = sorted(map(abs, Counter(counts).elements()), reverse=True)
    gaps = [math.fsum(value * count for value, count in counts.items())]
    for size in sizes[:_ENUMERATED]:
        gaps = [gap + signed for gap in gaps for signed in (size, -size)]
    scale = math.sqrt(2) * math.hypot(*sizes[_ENUMERATED:])
    higher, lower = (sum(math.erfc((sign * gap - continuity) / scale) for gap in gaps) for sign in (1, -1))
    return higher / len(gaps) / 2, lower / len(gaps) / 2


def _own_grid(sizes: Iterable[float], largest: float) -> int | None:
    """Into how many steps `largest` must be cut for every size to be whole, as with means of repeats."""
    grid = 1
    for size in sizes:
        ratio = Fraction(size / largest).limit_denominator(1000)
        grid = math.lcm(grid, ratio.denominator)
        if grid > _FINEST_GRID or abs(ratio - size / largest) > 1e-9:
            return None
    return grid


def _counted_tails(steps: Counter[int]) -> tuple[float, float]:
    """Count all sign patterns: the product of (1 + x^size), with its coefficients side by side in one integer."""
    flips = steps.total()
    width = flips + 1
    product = 1
    for size in sorted(map(abs, steps.elements())):
        product += product << (size * width)
    seen = sum(step * count for step, count in steps.items() if step > 0)
    digit = (1 << width) - 1
    upper = product >> (seen * width)
    at_least = upper % digit  # The sum of its digits, as in casting out nines.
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


def student_975(freedom: int) -> float:
    """The 97.5th percentile of Student's t: Abramowitz and Stegun 26.7.5, or 26.7.3 and 26.7.4 solved by bisection."""
    if freedom > 30:
        z = _NORMAL.inv_cdf(0.975)
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    odd = freedom % 2
    low, high = 0.0, math.pi / 2
    for _ in range(45):
        angle = (low + high) / 2
        term, series = math.sin(angle) * math.cos(angle) ** odd, 0.0
        for k in range(odd, freedom - 1, 2):
            series += term
            term *= math.cos(angle) ** 2 * (k + 1) / (k + 2)
        inside = (angle + series) * 2 / math.pi if odd else series
        low, high = (angle, high) if inside < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted for their number (Holm 1979), in the order given."""
    adjusted = [0.0] * len(p_values)
    floor = 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - place) * p_values[index]))
    return adjusted


def shared_level(least_p_values: Sequence[float], alpha: float) -> float:
    """The level for each of several tests, not counting those that could never reach it (Tarone 1990)."""
    tests = 1
    while sum(least < alpha / tests for least in least_p_values) > tests:
        tests += 1
    return alpha / tests


def fisher_lower(passed: int, attempts: int, passed_before: int, attempts_before: int) -> float:
    """Fisher's exact one-sided test: the chance of so few passes now, if nothing had changed."""
    passes = passed + passed_before
    ways = sum(math.comb(attempts, k) * math.comb(attempts_before, passes - k) for k in range(passed + 1))
    return ways / math.comb(attempts + attempts_before, passes)


def pass_at_k(attempts: int, passes: int, k: int) -> float:
    """The chance that at least one of `k` attempts passes (Chen et al. 2021, arXiv:2107.03374)."""
    return 1 - math.comb(attempts - passes, k) / math.comb(attempts, k)


def pass_all_k(attempts: int, passes: int, k: int) -> float:
    """pass^k: the chance that all of `k` attempts pass (Yao et al. 2024, arXiv:2406.12045)."""
    return math.comb(passes, k) / math.comb(attempts, k)
