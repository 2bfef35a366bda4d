"""Runs that a released fleet stored. They are never regenerated: every later release must open them as they are."""

import json
import re
import shutil
from pathlib import Path

import pytest

import fleet as api
from fleet.engine.regrade import regrade
from fleet.errors import InputError
from fleet.report.html import write_report
from fleet.results.rows import ROW_TYPES
from fleet.results.schemas import verify
from tests.support.commands import asked, fleet
from tests.support.endpoint import ScriptedEndpoint

STORED = Path(__file__).parent / "fixtures" / "format-1"
MORE = STORED.with_name("format-1-more")


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(STORED, tmp_path / "results")


def holds(now, then):
    """Whether all that was stored is still there. Later formats may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("modality", ROW_TYPES)
def test_format_1_opens_whole(out, modality):
    run = api.load(modality, out)
    stored = json.loads(run.path.read_text())
    assert stored["modality"] == modality and stored["passed"] > 0
    assert holds(run.summary.model_dump(mode="json"), stored)
    assert verify(run.folder) == []
    assert api.compare(run).suites[0].standings[0].pass_rate == pytest.approx(stored["pass_rate"])
    write_report([run], out / "report.html")
    assert stored["results"][0]["id"] in (out / "report.html").read_text()
    again = regrade(run.folder, out=out)
    assert again.drift == [] and again.run.summary.passed == stored["passed"]


def test_a_newer_format_is_refused(out):
    run = api.load("inference", out)
    run.path.write_text(json.dumps({"schema_version": 3, "all": "different"}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade fleet"):
        api.load(run.path)
    for command in ("verify", "compare", "report", "regrade"):
        done = fleet(command, run.path, cwd=out)
        assert done.returncode == 2 and "Upgrade fleet" in done.stderr


def test_a_format_1_run_with_a_judge_and_code_regrades_without_asking_anyone(tmp_path, monkeypatch):
    out = shutil.copytree(MORE, tmp_path / "results")
    monkeypatch.setattr("fleet.engine.regrade.start_ansible", None)  # Nothing can be reached without it.
    again = regrade("graders", out=out)
    assert [(row.id, row.judge_score, row.code_validation_passed) for row in again.run.rows][:3] == [
        ("judged", 1, None),
        ("coded", None, True),
        ("both", 1, True),
    ]
    changed = [(one.id, one.before, one.after) for one in again.drift]
    assert changed == [("letter", "passed", "failed"), ("apostrophe", "failed", "passed")]
    assert verify(again.run.folder) == [] and regrade(again.run.folder, out=out).drift == []


@pytest.mark.parametrize("params", ["{}", '{"top_p": "0.2"}'])
def test_a_format_1_run_whose_controller_was_killed_resumes(tmp_path, params):
    out = shutil.copytree(MORE, tmp_path / "results")
    (config,) = out.glob("*/quiz/*/config.json")
    with ScriptedEndpoint(["agent"]) as server:
        text = re.sub(r"http://127\.0\.0\.1:\d+/v1", server.url, config.read_text())
        text = text.replace('"variables": {}', f'"variables": {{"fleet_params": {params}}}')
        config.write_text(text.replace('"params": {}', f'"params": {params}'))
        done = fleet("resume", "unfinished", "--out", out)
    run = api.load("unfinished", out)
    assert (done.returncode, run.summary.passed, verify(run.folder)) == (0, 6, [])
    assert asked(server) == [f"Question <{n}>" for n in (3, 4, 5)]
    assert all(row.metadata == {"owner": "quiz team"} for row in run.rows)
