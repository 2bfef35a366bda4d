"""Confidence intervals of a pass rate, and percentiles."""

import math
from collections.abc import Iterable

from fleet.results.summary import Percentiles

_Z = 1.959963984540054


def wilson(rate: float, cases: int) -> tuple[float, float]:
    """The 95% score interval (Wilson 1927) of a rate between 0 and 1."""
    if cases == 0:
        return 0.0, 1.0
    spread = _Z * _Z / cases
    centre = (rate + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(rate * (1 - rate) / cases + spread / (4 * cases)) / (1 + spread)
    return (0.0 if rate == 0 else centre - half), (1.0 if rate == 1 else centre + half)


def percentiles(values: Iterable[float]) -> Percentiles | None:
    """Linearly interpolated, as in NumPy, which takes a tenth of a second to import."""
    ordered = sorted(values)
    if not ordered:
        return None

    def at(share: float) -> float:
        position = share * (len(ordered) - 1)
        low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
        return low + (high - low) * (position % 1)

    return Percentiles(p50=at(0.5), p90=at(0.9), p95=at(0.95), p99=at(0.99))
