import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fleet.cli.main import build
from fleet.errors import InputError
from tests.support.runs import make_run, save_run


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = save_run(make_run({"a": "10", "b": "11"}, label="before"), "results")
    (run.folder / "hosts").mkdir(exist_ok=True)
    return run


def report(*arguments):
    result = CliRunner().invoke(build(("report",)), ["report", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_latest_run_becomes_a_file_whose_path_is_printed(run):
    path = Path(report().strip())
    assert path == Path.cwd() / "fleet-report.html"
    assert path.read_text().startswith("<!doctype html>")


@pytest.mark.parametrize(("name", "start"), [("a b/é.CSV", '\ufeff"run_id"'), ("r.xml", "<?xml"), ("r.md", "## sums")])
def test_the_suffix_chooses_the_format(run, name, start):
    report("before", "-o", name)
    assert Path(name).read_text().startswith(start)


def test_an_export_goes_to_standard_output_and_a_run_named_twice_counts_once(run):
    assert len(report(run.folder, run.path, "--format", "csv").splitlines()) == 5
    assert len(report("latest@a", "--format", "csv").splitlines()) == 3


def test_json_names_the_file(run):
    document = json.loads(report("latest", "--format", "junit", "--json"))
    assert document == {"path": str(Path.cwd() / "fleet-report.xml"), "format": "junit", "runs": [run.summary.run_id]}


def test_evidence_is_never_overwritten(run):
    before = run.path.read_bytes()
    for target in (run.path, run.folder / "report.html", run.folder):
        with pytest.raises(InputError, match="--output"):
            report("latest", "-o", target)
    assert run.path.read_bytes() == before and not (run.folder / "report.html").exists()


def test_an_unknown_run_writes_nothing(run):
    with pytest.raises(InputError, match="No run 'nothing'"):
        report("latest", "nothing")
    assert not Path("fleet-report.html").exists()
