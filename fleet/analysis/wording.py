"""Figures and lists as they read in a sentence."""

from collections.abc import Sequence


def points(reward: float) -> str:
    """A difference in mean reward, where 1 is a hundred points."""
    return f"{100 * abs(reward):.1f} points"


def p_is(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    listed = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(listed[:-1]), *listed[-1:])))
