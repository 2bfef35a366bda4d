"""What a label, `latest` and a results folder stand for."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fleet.analysis import open_run, open_runs
from fleet.cli.main import build
from fleet.errors import InputError
from fleet.results.config import Settings
from fleet.results.stored import load, locate, locate_all
from tests.support.runs import make_run, save_run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(suite, time, label=None, command=None, answers=None, day="2026-01-02", **fields):
    """The run's id, and its folder's name, end in its time as a real folder's name does."""
    run = make_run(
        answers or {"a": "10", "b": "11"},
        suite=f"{suite}.json",
        suite_sha256=suite.ljust(64, "0"),
        run_id=f"{suite}-{day.replace('-', '')}_{time[:8].replace(':', '')}",
        timestamp=f"{day}T{time}Z",
        label=label,
        command_id=command,
        **fields,
    )
    return save_run(run, "results").folder


@pytest.fixture
def runs():
    return {
        "old safety": store("safety", "10:00:00", "nightly", "one", day="2026-01-01"),
        "old extra": store("extra", "10:00:01", "nightly", "one", day="2026-01-01"),
        "tagged": store("quality", "09:00:00", "qwen3:8b", "two"),
        "safety": store("safety", "10:00:00", "nightly", "three"),
        "quality": store("quality", "10:00:01", "nightly", "three"),
    }


def fleet(*arguments):
    return CliRunner().invoke(build(arguments[:1]), arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("nightly", ["safety", "quality"]),
        ("latest", ["safety", "quality"]),
        ("nightly~0", ["safety", "quality"]),
        ("nightly:safety", ["safety"]),
        ("nightly:safety.json", ["safety"]),
        ("nightly~1", ["old safety", "old extra"]),
        ("nightly~1:safety", ["old safety"]),
        ("latest~1", ["tagged"]),
        ("latest~2:extra", ["old extra"]),
        ("latest:extra", ["old extra"]),
        ("latest:safety~1", ["old safety"]),
        ("qwen3:8b", ["tagged"]),
        ("qwen3:8b:quality", ["tagged"]),
        ("safety-20260101_100000", ["old safety"]),
        ("results", ["old safety", "old extra", "tagged", "safety", "quality"]),
    ],
)
def test_names(runs, name, meant):
    assert locate_all(name) == [runs[one] for one in meant]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nightly:extra", "ran only safety, quality"),
        ("nightly~2", "oldest such command in results is ~1"),
        ("latest:other", "nothing in results matches"),
        ("latest@c", "has no agent 'c'"),
        ("~nobody", "No run"),
        ("x" * 5000, "No run"),
        ("@", "No run"),
    ],
    ids=lambda text: text[:20],
)
def test_names_of_nothing(runs, name, message):
    with pytest.raises(InputError, match=message):
        open_runs(name)


@pytest.mark.parametrize("one", [locate, load, open_run, lambda name: fleet("review", name)])
@pytest.mark.parametrize("name", ["nightly", "results"])
def test_what_takes_one_run_refuses_several_and_lists_them(runs, one, name):
    with pytest.raises(InputError, match=f"(?s)covers . runs.*{runs['safety']}.*{runs['quality']}"):
        one(name)
    assert load("latest").folder == open_run("latest@a").folder == runs["quality"]


def test_a_command_that_spans_midnight_is_one_command():
    both = [store("a", "23:59:59.999", "x", "one", day="2026-01-01"), store("b", "00:00:00.001", "x", "one")]
    assert locate_all("latest") == locate_all("x") == both


def test_a_run_without_a_command_id_is_its_own_command():
    first, second = store("a", "10:00:00.001", "x"), store("b", "10:00:00.002", "x")
    assert (locate_all("x~1"), locate_all("x")) == ([first], [second])


@pytest.mark.parametrize(
    ("time", "fields", "together"),
    [
        ("10:00:00.004", {}, True),
        ("10:00:01.200", {}, False),
        ("10:00:00.004", {"label": "other"}, False),
        ("10:00:00.004", {"settings": Settings(repeats=2)}, False),
        ("10:00:00.004", {"regraded_from": "some-run"}, False),
    ],
)
def test_format_1_runs_that_began_together_with_the_same_options_are_one_command(time, fields, together):
    first, second = store("a", "10:00:00.003", schema_version=1), store("b", time, schema_version=1, **fields)
    assert locate_all("latest") == ([first, second] if together else [second])


def test_the_stored_format_1_runs_are_seven_commands():
    stored = Path(__file__).parents[1] / "fixtures/format-1"
    assert [len(locate_all(f"latest~{steps}", stored)) for steps in range(7)] == [1] * 7
    assert locate_all(stored / "latest-summary.json") == locate_all("task", stored)


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"timestamp": "soon"}', None])
def test_a_run_with_a_damaged_configuration_is_identified_by_its_result(runs, damage):
    for name in ("old extra", "quality"):
        config = runs[name] / "config.json"
        config.unlink() if damage is None else config.write_text(damage)
    assert locate_all("latest") == locate_all("nightly") == [runs["safety"], runs["quality"]]
    assert load("latest").folder == runs["quality"]


def ruin(folder):
    (folder / "config.json").write_text("{")
    folder.with_suffix(".json").unlink()


def test_an_unidentifiable_run_matters_only_to_names_that_might_mean_it(runs):
    ruin(runs["tagged"])
    assert locate_all("latest") == locate_all("nightly") == [runs["safety"], runs["quality"]]
    assert locate_all("latest:extra") == [runs["old extra"]]
    for name in ("latest~1", "nightly~1", "qwen3:8b"):
        with pytest.raises(InputError, match=re.escape(f"{runs['tagged']}/config.json is damaged")):
            locate_all(name)


@pytest.mark.parametrize("ruined", [0, 1])
def test_a_label_never_loses_an_unidentifiable_run_in_silence(ruined):
    ruin([store("a", "10:00:00.700", "x", "one"), store("b", "10:00:00.701", "x", "one")][ruined])
    for name in ("latest", "x"):
        with pytest.raises(InputError, match="is damaged"):
            locate_all(name)


def test_one_agent_has_its_own_totals_in_every_run():
    hosts = {"b": {"profile": {"model": "claude@2026"}}}
    for suite in "xy":
        store(suite, "10:00:00", "both", "one", {"a": "100", "b": "11c"}, hosts=hosts, row={"cost_usd": 0.5})
    for run in (*open_runs("both@b"), *open_runs("results@claude@2026")):
        summary = run.summary
        assert (summary.total_tests, summary.passed, summary.failed, summary.truncated) == (3, 2, 1, 1)
        assert (summary.total_tokens, summary.total_cost_usd, summary.model) == (45, 1.5, "claude@2026")
        assert summary.pass_rate == pytest.approx(200 / 3)
        assert {row.agent for row in (*summary.results, *run.rows)} == {"b"}


def test_a_result_opens_without_its_folder(runs):
    shutil.rmtree(runs["safety"])
    assert open_run(f"{runs['safety']}.json@a").summary.passed == 1


def gate(baseline, candidate):
    return json.loads(fleet("gate", "--baseline", baseline, "--candidate", candidate, "--json").stdout)


def test_the_gate_sees_a_broken_suite_whichever_ran_last():
    new = {"profile": {"system_prompt": "Be bold."}}
    store("safety", "10:00:00", "before", "one", {"a": "111"}, p0=range(3))
    store("quality", "10:00:01", "before", "one", {"a": "0" * 30})
    store("quality", "11:00:00", "after", "two", {"a": "1" * 30}, **new)
    store("safety", "11:00:01", "after", "two", {"a": "000"}, p0=range(3), **new)
    verdict = gate("before", "after")
    assert (verdict["decision"], verdict["cases"], verdict["p0QcGateRegressionCount"]) == ("revert", 33, 3)
    assert gate("before:quality", "after:quality")["decision"] == "promote-with-monitoring"


def test_the_gate_is_blocked_unless_each_side_has_one_run_of_each_suite(runs):
    verdict = gate("nightly~1", "nightly")
    assert verdict["decision"] == "blocked"
    assert "only the baseline ran extra.json, and only the candidate ran quality.json" in verdict["reasons"][0]
    assert gate("nightly:safety", "nightly")["decision"] == "blocked"
    assert "has 2 runs of safety.json" in gate("results", "results")["reasons"][0]


def test_compare_report_and_verify_cover_every_run(runs):
    Path("results/experiments/one").mkdir(parents=True)
    Path("results/experiments/one/plan.json").write_text("{}")
    for names, agents in ((["nightly", "latest"], [2, 2]), (["results"], [4, 2, 4])):
        suites = json.loads(fleet("compare", *names, "--json").stdout)["suites"]
        assert [len(suite["standings"]) for suite in suites] == agents
    junit = fleet("report", "nightly", "--format", "junit").stdout
    assert re.findall(r'<testsuite name="(\w+)', junit) == ["safety", "safety", "quality", "quality"]
    (runs["safety"] / "added").touch()
    verified = json.loads(fleet("verify", "nightly", "--json").stdout)
    assert [any("added" in problem for problem in run["problems"]) for run in verified["runs"]] == [True, False]
    assert not verified["ok"]


@pytest.mark.parametrize("order", ["bs bq as aq", "bs as bq aq", "bs bq bq as aq aq"])
def test_suites_that_a_label_ran_in_earlier_commands_are_named_as_left_out(order):
    store("unrelated", "09:00:00", "other", "other")
    for index, (side, suite) in enumerate(order.split()):
        label, day = {"b": "before", "a": "after"}[side], f"2026-01-0{index + 2}"
        store({"s": "safety", "q": "quality"}[suite], "10:00:00", label, str(index), day=day)

    def left_out(before, after):
        verdict = json.loads(fleet("gate", "--baseline", before, "--candidate", after, "--json").stdout)
        comparison = json.loads(fleet("compare", before, after, "--json").stdout)
        risks, warnings = (
            [text for text in texts if "--suite" in text]
            for texts in (verdict["remainingRisk"], comparison["warnings"])
        )
        assert risks == warnings
        return [re.search("label '(.*)' .* leaves out (.*), which", text).groups() for text in risks]

    assert left_out("before", "after") == left_out("before@a", "after~0@a")
    assert left_out("before", "after") == [("before", "safety.json"), ("after", "safety.json")]
    assert left_out("before:quality", "after:quality") == []
    for label in ("before", "after"):
        for suite in ("safety", "quality"):
            store(suite, f"10:00:0{len(label)}", label, label, day="2026-02-01")
    assert left_out("before", "after") == []
