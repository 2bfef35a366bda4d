"""How numbers are written in tables, the same in the terminal, Markdown and HTML."""

import math

UNKNOWN = "–"

_ACRONYMS = {"cer": "CER", "wer": "WER", "rtf": "RTF", "mrr": "MRR", "ndcg": "nDCG", "usd": "USD", "stt": "STT"}


def number(value: float | None) -> str:
    """Three significant digits, never in exponent form; whole numbers are exact."""
    if value is None:
        return UNKNOWN
    if abs(value) >= 99.95 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{min(2 - math.floor(math.log10(abs(value))), 6)}f}"


def percent(value: float | None) -> str:
    """Of a value from 0 to 100. Rounding never hides the one failure, or the one pass, in a large suite."""
    if value is None:
        return UNKNOWN
    return f"{value if value in (0, 100) else min(max(value, 0.1), 99.9):.1f}%"


def interval(bounds: tuple[float, float]) -> str:
    """In percent; tenths only where the interval is narrow enough for them to matter."""
    low, high = bounds
    digits = 1 if high - low < 5 else 0
    return f"{low:.{digits}f}–{high:.{digits}f}"


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value < 0.00995:
        return f"{value * 1000:.1f} ms"
    return f"{value * 1000:.0f} ms" if value < 0.9995 else f"{value:,.{2 if value < 9.995 else 1}f} s"


def dollars(value: float | None) -> str:
    return UNKNOWN if value is None else f"${number(value)}"


def share(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.3f}"


def share_in_percent(value: float | None) -> str:
    return percent(None if value is None else 100 * value)


def points(difference: float | None) -> str:
    """A difference in mean reward, where 1 is a hundred points."""
    return UNKNOWN if difference is None else f"{100 * difference:+.1f}"


def points_interval(bounds: tuple[float, float] | None) -> str:
    return UNKNOWN if bounds is None else f"{points(bounds[0])} to {points(bounds[1])}"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else share(value)


def utc_time(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def metric_title(name: str) -> str:
    """`ndcg_at_10` is `nDCG@10`, and `index_time_s` is `Index time`."""
    words = (name.removesuffix("_s") if _is_duration(name) else name.replace("_per_s", "/s")).split("_")
    words = ["time", *words[1:]] if words[0] == "seconds" else words
    title = " ".join(_ACRONYMS.get(word, word) for word in words).replace(" at ", "@")
    return title if words[0] in _ACRONYMS else title[:1].upper() + title[1:]


def metric(name: str, value: float | str | None) -> str:
    if isinstance(value, str):
        return value
    if value is not None and "delta" in name.split("_"):
        return f"{value:+.3f}"
    if _is_duration(name) or name.startswith("seconds_"):
        return seconds(value)
    return share(value) if value in (0, 1) and name != "k" else number(value)


def _is_duration(name: str) -> bool:
    return name.endswith("_s") and not name.endswith("_per_s")
