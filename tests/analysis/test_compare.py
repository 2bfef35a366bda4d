import random
import subprocess
import sys
from dataclasses import replace

import pytest

from fleet.analysis.compare.build import compare
from fleet.analysis.compare.metrics import with_metrics
from fleet.analysis.opening import only
from fleet.analysis.ranking import rank_agents
from fleet.errors import InputError
from fleet.results.config import Settings
from tests.support.runs import make_row, make_run, run_of


def only_suite(*runs):
    (suite,) = compare(runs).suites
    return suite


def test_figures_for_an_agent_and_its_categories():
    run = make_run(
        {"a": ["111", "110", "000", "1t1"]}, row=lambda _, case: {"category": "xy"[case // 2], "cost_usd": 0.7}
    )
    (agent,) = only_suite(run).standings
    assert (agent.cases, agent.attempts, agent.passed, agent.flaky) == (4, 12, 7, ("case-1", "case-3"))
    assert (agent.k, agent.pass_at_k, agent.pass_all_k) == (3, 75, 25)
    assert agent.pass_rate_ci == pytest.approx(run.summary.hosts[0].pass_rate_ci)
    assert (agent.cost_per_pass, agent.timeout_rate) == pytest.approx((1.2, 100 / 12))
    assert agent.failures == {"model-ceiling": 4, "runtime-feedback": 1}
    assert [score.passed for score in agent.categories.values()] == [5, 2]


def test_a_partly_priced_agent_has_no_cost():
    (agent,) = only_suite(make_run({"a": "11"}, row=lambda _, case: {"cost_usd": case or None})).standings
    assert (agent.cost_usd, agent.cost_per_pass) == (None, None)


def test_real_differences_noise_and_disagreements():
    suite = only_suite(make_run({"weak": "1" * 5 + "0" * 15, "best": "1" * 20, "near": "1" * 19 + "0"}))
    assert [(s.name, s.rank, s.behind) for s in suite.standings] == [
        ("best", 1, ()),
        ("near", 2, ()),
        ("weak", 3, ("best", "near")),
    ]
    assert len(suite.disagreements) == 15
    assert suite.disagreements[-1].passes == {"best": (1, 1), "near": (0, 1), "weak": (0, 1)}
    assert "best is really better than weak" in suite.findings[0]
    assert "cannot be told apart from near" in suite.findings[1]


def test_a_finding_gives_a_gap_with_its_interval_and_claims_no_minimum():
    suite = only_suite(make_run({"best": "1" * 40, "b": "1" * 28 + "0" * 12, "c": "0" * 40}))
    low, high = (100 * end for end in suite.differences[0].interval)
    assert suite.findings[0].endswith(f"the smallest, is 30.0 points, with a 95% interval of {low:.1f} to {high:.1f}.")
    assert "at least" not in suite.findings[0]


def test_valid_output_is_not_called_better():
    suite = only_suite(make_run({"a": "1" * 20, "b": "0" * 20, "c": "1" * 20}, measures="valid_output"))
    assert suite.measures == "valid_output"
    assert all("valid" in finding and "better" not in finding for finding in suite.findings[:2])


@pytest.mark.parametrize("agents", [2, 5])
def test_the_gap_that_can_pass_for_noise_is_called_real_four_times_in_five(agents):
    rng, cases, found = random.Random(agents), 40, []

    def comparison(gap):
        # Agents that pass half of the cases, but for noise. The first also passes a share `gap` of the others.
        chances = [0.9, 0.1] * (cases // 2)
        sides = [[chance + (1 - chance) * 2 * gap for chance in chances], *[chances] * (agents - 1)]
        marks = ("".join("01"[rng.random() < chance] for chance in side) for side in sides)
        return only_suite(make_run(dict(zip("abcde", marks, strict=False)))).differences

    for _ in range(40):
        stated = next(d.detectable for d in comparison(0) if {d.better, d.worse} == {"a", "b"})
        found.append(any(d.real for d in comparison(stated) if (d.better, d.worse) == ("a", "b")))
    assert sum(found) >= 32


def test_a_gap_that_is_real_alone_may_be_noise_among_many():
    two = {"a": "1" * 20, "b": "1" * 14 + "0" * 6}
    assert only_suite(make_run(two)).differences[0].real
    assert not any(d.real for d in only_suite(make_run(two | {"c": "1" * 17 + "000"})).differences)


def test_an_incomplete_agent_is_not_ranked_and_equals_share_a_rank():
    comparison = compare([make_run({"lost": "111e", "a": "1000", "b": "0100"})])
    (suite,) = comparison.suites
    assert [(s.name, s.rank) for s in suite.standings] == [("a", 1), ("b", 1), ("lost", None)]
    assert [(d.better, d.worse) for d in suite.differences] == [("a", "b")]
    assert "not ranked: lost" in comparison.warnings[0]


def test_shards_are_one_agent():
    rows = [make_row("ab"[case % 2], f"case-{case}", mark) for case, mark in enumerate("1010")]
    (agent,) = only_suite(run_of(rows, settings=Settings(shard=True))).standings
    assert (agent.agents, agent.cases, agent.pass_rate, agent.prompt_tokens) == (("a", "b"), 4, 50, 40)


def test_runs_are_told_apart_and_their_concurrency_is_noted():
    comparison = compare(
        [make_run({"a": "10"}, label="before"), make_run({"a": "11"}, settings=Settings(concurrency=4))]
    )
    assert [(s.name, s.run) for s in comparison.suites[0].standings] == [("#2@a", 1), ("before@a", 0)]
    assert "different concurrency (1 request at once by 1 agent and 4 requests" in comparison.warnings[0]


def test_timings_are_comparable_by_their_settings_and_agents_and_not_by_the_measured_peak():
    three = dict.fromkeys("abc", "10")
    assert compare([make_run(three, concurrency=3), make_run(three, concurrency=2)]).warnings == ()
    (warning,) = compare([make_run({"a": "10"}), only(make_run(three), "a")]).warnings
    assert "3 requests at once by 3 agents" in warning
    models = {name: {"profile": {"model": name}} for name in three}
    assert compare([make_run({"a": "10"}), make_run(three, hosts=models)]).warnings == ()
    assert compare([make_run({"a": "10"}), make_run(three, hosts=models, settings=Settings(mix_models=True))]).warnings


def test_cut_off_and_badly_formatted_answers_are_counted():
    (agent,) = only_suite(make_run({"a": "1ccf0t"})).standings
    assert (agent.truncated, agent.misformatted) == (2, 1)


def test_a_summary_ranks_its_agents_as_a_comparison_does():
    run = make_run({"lost": "11e", "a": [0.5, 0.5, 0.0], "b": "100", "c": "010", "d": "110"})
    ranks = [("d", 1), ("b", 2), ("c", 2), ("a", 4), ("lost", None)]
    assert [(host.agent, rank) for host, rank in rank_agents(run.summary)] == ranks
    assert [(s.name, s.rank) for s in only_suite(run).standings] == ranks


def test_part_of_a_suite_is_ranked_apart_from_the_whole():
    comparison = compare([make_run({"a": "100"}), make_run({"a": "1"}, settings=Settings(cases=["case-0"]))])
    assert [(suite.partial, suite.differences) for suite in comparison.suites] == [(False, ()), (True, ())]
    assert "Only part of sums.json was run: 1 case." in comparison.warnings


@pytest.mark.parametrize(
    ("marks", "prices", "cost"), [("11", (1.0, None), None), ("1e", (1.0, None), 1), ("1e", (1.0, 2.0), 1)]
)
def test_a_summary_and_a_comparison_agree_on_cost(marks, prices, cost):
    run = make_run({"a": marks}, row=lambda _, case: {"cost_usd": prices[case]})
    assert run.summary.total_cost_usd == only_suite(run).standings[0].cost_usd == cost


@pytest.mark.parametrize("field", ["suite_sha256", "verifier"])
def test_other_cases_or_rules_are_ranked_apart(field):
    comparison = compare([make_run({"a": "10"}), make_run({"a": "11"}, **{field: "other"})])
    assert [suite.differences for suite in comparison.suites] == [(), ()]
    assert "ranked apart" in comparison.warnings[0]


def test_rows_are_walked_once():
    run = make_run({"a": [0.5, 1.0], "b": [0.25, 0.1]})
    assert compare([replace(run, rows=iter(run.rows))]) == compare([run])


def test_comparing_does_not_import_numpy():
    code = "import sys, fleet.analysis.compare.build, fleet.analysis.gate.evaluate; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_metric_script_sees_rewards_by_harbors_protocol_and_changes_nothing(tmp_path):
    script = tmp_path / "echo it.py"
    script.write_text(
        "import json, sys\n"
        "assert sys.argv[1::2] == ['-i', '-o']\n"
        "json.dump({'seen': [json.loads(line) for line in open(sys.argv[2])]}, open(sys.argv[4], 'w'))\n"
        "open(sys.argv[2], 'w').write('')\n"
    )
    runs = [make_run({"a": "10e", "b": "111"})]
    first, second = with_metrics(compare(runs), runs, [script]).suites[0].standings
    assert first.custom_metrics == {"echo it": {"seen": [{"reward": 1}] * 3}}
    assert second.custom_metrics == {"echo it": {"seen": [{"reward": 1}, {"reward": 0}, None]}}
    assert second.passed == 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("raise SystemExit('no luck')", "exited with 1: no luck"),
        ("", "one JSON object"),
        ("import sys; open(sys.argv[4], 'w').write('[1]')", "one JSON object"),
        (None, "is not a file"),
    ],
)
def test_a_faulty_metric_script_is_named(tmp_path, code, message):
    script = tmp_path / "metric.py"
    if code is not None:
        script.write_text(code)
    runs = [make_run({"a": "1"})]
    with pytest.raises(InputError, match=message):
        with_metrics(compare(runs), runs, [script])
