import json
import shutil

import pytest
from typer.testing import CliRunner

from fleet.cli.main import build
from fleet.suite.shipped import shipped_suites
from tests.support.grading import write_suite


def fleet_suite(*arguments):
    return CliRunner().invoke(build(("suite",)), ["suite", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("name", [name for name, path in shipped_suites().items() if path.is_file()])
def test_every_shipped_suite_is_sound(name):
    if name == "code-generation" and not (shutil.which("bwrap") and shutil.which("pwsh")):
        pytest.skip("needs bubblewrap and pwsh")
    result = fleet_suite("check", name)
    assert result.exit_code == 0, result.output


def test_list_names_every_shipped_suite():
    listed = {entry["name"]: entry for entry in json.loads(fleet_suite("list", "--json").stdout)}
    assert listed.keys() == shipped_suites().keys()
    assert listed["vision-ocr"]["modality"] == "vision"


def test_weak_cases_are_named(tmp_path):
    cases = [
        {"id": "sound", "prompt": "Capital of Peru?", "expected_contains": "Lima", "reference_answer": "Lima"},
        {"id": "empty", "prompt": "Be kind.", "forbidden_contains": "fool"},
        {"id": "echo", "prompt": "Lima or Quito?", "expected_contains": "Lima"},
        {"id": "reference", "prompt": "Two and two?", "expected_number": 5, "reference_answer": 4},
    ]
    result = fleet_suite("check", write_suite(tmp_path, cases), "--json")
    problems = json.loads(result.stdout)["suites"][0]["problems"]
    assert result.exit_code == 1
    assert [found["case"] for found in problems] == ["empty", "echo", "reference"]
    assert all(found["case"] in found["problem"] for found in problems)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_weak_code_checks_are_named(tmp_path):
    cases = [
        {"id": "sound", "code": {"exec": "assert f()"}, "reference_answer": "def f(): return 1"},
        {"id": "reference", "code": {"exec": "assert f()"}, "reference_answer": "def f(): return 0"},
        {"id": "nothing", "code": {"exec": "assert 1 or f()"}},
    ]
    result = fleet_suite("check", write_suite(tmp_path, {"defaults": {"prompt": "Write f."}, "cases": cases}), "--json")
    problems = json.loads(result.stdout)["suites"][0]["problems"]
    assert [found["case"] for found in problems] == ["reference", "nothing"]
    assert all(found["case"] in found["problem"] for found in problems)


def test_every_fault_is_listed_as_plain_text(tmp_path):
    result = fleet_suite(
        "check", write_suite(tmp_path, [{"id": "a\x1b[2J", "prompt": "?"}, {"id": "b", "prompt": "?"}])
    )
    assert (result.exit_code, result.stdout.count("no check")) == (1, 2)
    assert "\x1b" not in result.stdout
