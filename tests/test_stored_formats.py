"""Runs that a released fleet stored. They are never regenerated: every later release must open them as they are."""

import json
import shutil
from pathlib import Path

import pytest

import fleet as api
from fleet.engine.regrade import regrade
from fleet.errors import InputError
from fleet.report.html import write_report
from fleet.results.rows import ROW_TYPES
from fleet.results.schemas import verify
from tests.support.commands import fleet

STORED = Path(__file__).parent / "fixtures" / "format-1"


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
