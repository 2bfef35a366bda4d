import pytest

from fleet.report import formats


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (0.0004, "0.4 ms"), (0.0123, "12 ms"), (0.9996, "1.00 s"), (12.34, "12.3 s"), (4000, "4,000.0 s")],
)
def test_seconds(value, text):
    assert formats.seconds(value) == text


@pytest.mark.parametrize(("value", "text"), [(0, "0.0%"), (0.01, "0.1%"), (99.99, "99.9%"), (100, "100.0%")])
def test_rounding_never_makes_a_rate_perfect_or_nil(value, text):
    assert formats.percent(value) == text


@pytest.mark.parametrize(
    ("name", "value", "title", "text"),
    [
        ("ndcg_at_10", 0.61234, "nDCG@10", "0.612"),
        ("index_time_s", 2.5, "Index time", "2.50 s"),
        ("documents_per_s", 1234.5, "Documents/s", "1,234"),
        ("mrr_delta", 0.02, "MRR delta", "+0.020"),
        ("seconds_per_image", 0.02, "Time per image", "20 ms"),
        ("adherence", 1.0, "Adherence", "1.000"),
        ("wer", None, "WER", "–"),
    ],
)
def test_metrics(name, value, title, text):
    assert (formats.metric_title(name), formats.metric(name, value)) == (title, text)
