import json
from pathlib import Path

import pytest

from fleet.analysis.compare.build import compare
from fleet.results.rows import Row
from fleet.results.stats import AgentStats
from fleet.results.summary import Result
from tests.support.reports import run_with_each_failure
from tests.support.runs import make_row, run_of

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def stats_of(rows):
    stats = AgentStats()
    for row in rows:
        stats.add(row)
    return stats


def stored(modality):
    return json.loads(next(FORMAT_1.glob(f"*/{modality}/*.json")).read_text())


@pytest.mark.parametrize(
    ("marks", "costs", "total"),
    [("10", [0.5, 0.25], 0.75), ("10", [0.5, None], None), ("1e", [0.5, None], 0.5), ("11", [None, None], None)],
)
def test_a_cost_is_known_only_if_every_graded_row_has_a_price(marks, costs, total):
    rows = [make_row("a", f"case-{n}", marks[n], cost_usd=cost) for n, cost in enumerate(costs)]
    assert stats_of(rows).totals()["total_cost_usd"] == total
    assert AgentStats.of_all(stats_of([row]) for row in rows).totals()["total_cost_usd"] == total
    assert compare([run_of(rows)]).suites[0].standings[0].cost_usd == total


def test_cut_off_and_badly_formatted_answers_are_counted_among_the_failed():
    stats = stats_of(run_with_each_failure().rows)
    totals = AgentStats.of_all([stats, stats]).totals()
    assert (totals["failed"], totals["truncated"], totals["misformatted"], totals["errors"]) == (8, 4, 2, 0)


@pytest.mark.parametrize(
    ("modality", "verifier", "measures"),
    [
        ("tts", "tts 1", "valid_output"),
        ("tts", "tts 1; transcriber ear", "quality"),
        ("imagegen", "imagegen 1", "valid_output"),
        ("imagegen", "imagegen 1; vision model eye", "quality"),
        ("stt", "stt 1", "quality"),
    ],
)
def test_format_1_without_a_grader_measures_valid_output(modality, verifier, measures):
    assert Result[Row].model_validate(stored(modality) | {"verifier": verifier}).measures == measures


def test_format_1_rows_that_were_cut_off_are_counted():
    document = stored("inference")
    document["results"][0] |= {"status": "failed", "passed": False, "error": {"kind": "truncated", "message": ""}}
    result = Result[Row].model_validate_json(json.dumps(document))
    assert result.truncated == result.hosts[0].truncated == 1
