"""`fleet compare`, `fleet gate` and `fleet review`, as commands."""

import json
import os
import subprocess
import sys

import pytest

from fleet.files import write_atomic
from fleet.results.manifest import check_manifest
from tests.support.runs import make_run, save_run

LOUD = "[bold]x\x1b[31m"


@pytest.fixture
def fleet(tmp_path):
    def run(*arguments):
        argv = [sys.executable, "-m", "fleet", *map(str, arguments)]
        done = subprocess.run(argv, cwd=tmp_path, env=os.environ | {"COLUMNS": "80"}, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def runs(tmp_path):
    def store(label, marks, **fields):
        run = make_run({"a": marks}, run_id=f"sums-{label}", label=label, p0=(0,), **fields)
        return save_run(run, tmp_path / "results")

    return store("before", "1" * 4 + "0" * 8), store("after", "1" * 12, profile={"system_prompt": LOUD})


@pytest.mark.parametrize("agents", [5, 30])
def test_compare_fits_80_columns_and_keeps_text_as_text(fleet, tmp_path, agents):
    answers = {f"agent-{n}": ["11"] * (30 - n) + ["10"] * n for n in range(agents)}
    save_run(make_run(answers, row={"category": LOUD, "cost_usd": 0.001}), tmp_path / "results")
    shown = fleet("compare").stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert all(word in shown for word in (f"agent-{agents - 1}", "pass^2", "case-29", "noise"))
    assert "\x1b" not in shown


def test_compare_prints_json_and_warns_of_altered_evidence(fleet, runs):
    (runs[0].folder / "config.json").write_text((runs[0].folder / "config.json").read_text() + " ")
    document = json.loads(fleet("compare", "before", "after", "--json").stdout)
    assert [agent["name"] for agent in document["suites"][0]["standings"]] == ["after@a", "before@a"]
    assert "config.json has been altered" in document["warnings"][0]


def test_gate_prints_its_reasons_and_exits_by_its_decision(fleet, runs):
    promoted = fleet("gate", "--baseline", "before", "--candidate", "after")
    assert promoted.returncode == 0
    assert all(text in promoted.stdout for text in ("Decision: promote", "8 cases better", "[bold]x"))
    assert "\x1b" not in promoted.stdout
    reverted = fleet("gate", "--baseline", "after", "--candidate", "before", "--qc", "echo noise", "--json")
    assert (reverted.returncode, json.loads(reverted.stdout)["decision"]) == (1, "revert")


def harbor_job(folder, model, rewards):
    job = {"id": folder.name, "started_at": "2026-01-01T12:00:00", "n_total_trials": len(rewards), "stats": {}}
    write_atomic(folder / "result.json", json.dumps(job))
    write_atomic(folder / "config.json", "{}")
    for number, reward in enumerate(rewards):
        trial = {
            "task_name": f"task-{number}",
            "task_checksum": str(number),
            "task_id": {"path": "gone"},
            "config": {"agent": {"name": "terminus", "model_name": model}},
            "agent_info": {"name": "terminus", "version": "1"},
            "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        }
        write_atomic(folder / f"task-{number}__1/result.json", json.dumps(trial))
    return folder


def test_harbors_own_jobs_are_compared_and_gated(fleet, tmp_path):
    small = harbor_job(tmp_path / "small", "small", [1, 0, 0, 0.5, 0, 0, 0])
    large = harbor_job(tmp_path / "large", "large", [1] * 7)
    assert "terminus/large is really better than terminus/small" in fleet("compare", small, large).stdout
    verdict = json.loads(fleet("gate", "--baseline", small, "--candidate", large, "--json").stdout)
    assert (verdict["decision"], verdict["changedVariables"]) == ("promote-with-monitoring", ["model"])
    assert any("no hashes" in risk for risk in verdict["remainingRisk"])
    unscored = harbor_job(tmp_path / "unscored", "large", [1] * 6 + [None])
    assert fleet("gate", "--baseline", small, "--candidate", unscored).returncode == 3


def test_a_review_is_kept_beside_the_row_and_changes_nothing(fleet, runs):
    result = runs[0].path.read_bytes()
    added = fleet("review", "before", "case-5", "--verdict", "pass", "--note", "In words.", "--decision-id", "OPS-12")
    assert "reviewed as pass, graded as failed" in added.stdout
    (review,) = json.loads(fleet("review", "before", "--json").stdout)["reviews"]
    assert (review["id"], review["note"], review["decision_id"]) == ("case-5", "In words.", "OPS-12")
    assert (runs[0].path.read_bytes(), check_manifest(runs[0].folder)) == (result, [])


def test_a_review_must_name_one_row(fleet, tmp_path):
    save_run(make_run({"a": ["10"], "b": ["11"]}), tmp_path / "results")
    assert "--agent" in fleet("review", "latest", "case-0", "--verdict", "fail").stderr
    assert "--attempt" in fleet("review", "latest@a", "case-0", "--verdict", "fail").stderr
