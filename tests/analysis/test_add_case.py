import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from fleet.analysis.add_case.from_row import add_case
from fleet.errors import InputError
from fleet.files import write_atomic
from fleet.modalities import load_suite
from tests.support.runs import make_row, run_of, save_run

SOURCE = """
defaults: {max_tokens: 9}
cases:
  - {id: 007, prompt: "Version: é?", exact_match: 1.10, metadata: {owner: ops}, notes: old}
  - {id: good, prompt: b, exact_match: b}
  - {id: lost, prompt: c, exact_match: c}
"""
OLD = '{"id": "old", "prompt": "Say ]", "exact_match": 2.50}'
OLD_YAML = "- id: old\n  prompt: |\n    Say ]\n  exact_match: 2.50"


def run_on(path, out, marks):
    suite = load_suite(path)
    rows = [
        make_row("a", case.id, mark, modality=suite.modality) for case, mark in zip(suite.cases, marks, strict=False)
    ]
    return save_run(run_of(rows, suite=path.name, modality=suite.modality), out, suite)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "source.yaml").write_text(SOURCE)
    return run_on(tmp_path / "source.yaml", tmp_path / "results", "01e")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("new.json", None),
        ("new.jsonl", None),
        ("new.yaml", None),
        ("empty.json", "[]"),
        ("empty.yaml", "cases: []\n"),
        ("list.json", f"\ufeff[\r\n{OLD}\r\n]\r\n"),
        ("lone.json", OLD),
        ("object.json", f'{{"description": "cases", "cases": [{OLD}], "defaults": {{"system": "Be rude."}}}}'),
        ("lines.jsonl", OLD),
        ("list.yaml", f"# Keep me.\n{OLD_YAML}"),
        ("object.yaml", f"# Keep me.\ncases:\n{OLD_YAML}\nversion: 2\n"),
        ("indented.yaml", "cases:\n    - {id: old, prompt: a, exact_match: 2.50}  # Keep me.\n"),
        ("flow.yaml", f"cases: [{OLD}]  # Keep me.\n"),
    ],
)
def test_the_case_arrives_as_it_was_and_the_others_stay(run, tmp_path, name, text):
    target = tmp_path / name
    if text:
        target.write_bytes(text.encode())
    assert add_case(run, None, "007", target).id == "007"
    *old, new = load_suite(target).cases
    assert (new.id, new.prompt, new.exact_match, new.max_tokens, new.system) == ("007", "Version: é?", "1.10", 9, None)
    assert (new.metadata["owner"], new.metadata["regression_of"]["failure_category"]) == ("ops", "model-ceiling")
    assert [case.exact_match for case in old] == (["2.50"] if "old" in (text or "") else [])
    assert ("Keep me" in target.read_text()) == ("Keep me" in (text or ""))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("case", "message"), [("good", "passed"), ("lost", "never graded"), ("none", "no case"), ("007", "already has")]
)
def test_refusals_leave_the_suite_alone(run, tmp_path, case, message):
    with pytest.raises(InputError, match=message):
        add_case(run, "a", case, tmp_path / "source.yaml")
    assert (tmp_path / "source.yaml").read_text() == SOURCE


def test_an_image_comes_along_and_outlives_the_run(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "red.png")
    (tmp_path / "see.json").write_text(json.dumps([{"image": "red.png", "prompt": "Colour?", "exact_match": "red"}]))
    run = run_on(tmp_path / "see.json", tmp_path / "results", "0")
    add_case(run, "a", "case-1", tmp_path / "kept/regressions.json")
    shutil.rmtree(tmp_path / "results")
    copies = [path for path in load_suite(tmp_path / "kept/regressions.json").files.values() if path.suffix == ".png"]
    assert [path.read_bytes() for path in copies] == [(tmp_path / "red.png").read_bytes()]

    (tmp_path / "text.yaml").write_text(SOURCE)
    with pytest.raises(InputError, match="cannot join"):
        add_case(run_on(tmp_path / "see.json", tmp_path / "results", "0"), "a", "case-1", tmp_path / "text.yaml")


def test_a_task_is_copied_whole(tmp_path):
    files = {
        "task.toml": 'schema_version = "1.1"',
        "instruction.md": "Do it.",
        "environment/Dockerfile": "FROM debian:12",
        "tests/test.sh": "echo 0 > /logs/verifier/reward.txt",
    }
    for name, content in files.items():
        write_atomic(tmp_path / "tasks/mend" / name, content)
    add_case(run_on(tmp_path / "tasks", tmp_path / "results", "0"), "a", "mend", tmp_path / "regressions")
    assert load_suite(tmp_path / "regressions").sha256 == load_suite(tmp_path / "tasks").sha256


def test_a_case_of_a_format_1_run_keeps_its_metadata_as_metadata(tmp_path):
    (tmp_path / "old.yaml").write_text("title: Old\ncases:\n- prompt: Fix ticket #12\n  exact_match: a\n  answer: b")
    run = run_of([make_row("a", "case-1", "0")], suite="old.yaml")
    run = replace(run, summary=run.summary.model_copy(update={"schema_version": 1}))
    run = save_run(run, tmp_path / "results", load_suite(tmp_path / "old.yaml", 1))
    add_case(run, None, "case-1", tmp_path / "new.json")
    (case,) = load_suite(tmp_path / "new.json").cases
    assert (case.prompt, case.metadata["answer"]) == ("Fix ticket", "b")
