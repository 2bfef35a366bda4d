"""Frozen format 1 suites load as they did. The released fleet wrote format_1_recorded.json: never regenerate it."""

import json
from pathlib import Path

import pytest

from fleet.errors import InputError
from fleet.modalities import load_suite, modality_for
from fleet.results.config import Profile, Settings
from fleet.suite.freeze import freeze

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "format_1_recorded.json").read_text())
RUNS = sorted((HERE.parent / "fixtures/format-1").glob("*/*/*/config.json"))


@pytest.mark.parametrize("name", RECORDED)
def test_a_suite_that_is_now_refused_loads_as_it_did(tmp_path, name):
    with pytest.raises(InputError):
        load_suite(HERE / "format_1" / name)
    suite = freeze(load_suite(HERE / "format_1" / name, 1), tmp_path)
    modality = modality_for(suite)(suite, Profile(model="m"), Settings(), tmp_path)
    assert suite.format_version == 1
    assert RECORDED[name] == {
        "modality": suite.modality,
        "sha256": suite.sha256,
        "metadata": [case.metadata for case in suite.cases],
        "requests": [request.json for case in suite.cases for request in modality.requests(case)],
    }


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.parent.parent.name)
def test_the_suite_of_a_stored_run_keeps_its_hash(path):
    config = json.loads(path.read_text())
    suite = load_suite(path.parent / "suite" / config["suite"], 1)
    assert (suite.modality, suite.sha256) == (config["modality"], config["suite_sha256"])
