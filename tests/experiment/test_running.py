import json
import shutil
from collections import Counter
from itertools import chain, groupby, repeat

import pytest

from fleet.analysis import open_runs
from fleet.core import Message
from fleet.errors import InputError, Interrupted
from fleet.experiment.running import finish_experiment, run_experiment
from fleet.experiment.series import experiments_in, read_series
from fleet.files import write_atomic
from fleet.results.manifest import write_manifest
from tests.support.endpoint import Say, ScriptedEndpoint

CASES = [{"id": f"sums/{n}", "prompt": f"Say {n}.", "exact_match": str(n)} for n in range(24)]


@pytest.fixture
def server():
    def answer(request):
        number = "".join(filter(str.isdigit, request.prompt)) or "0"
        if request.prompt == "Say 0.":
            return endpoint.p0(request)
        return number if request.model == "large" or int(number) < 10 else "Pardon?"

    with ScriptedEndpoint(models=["small", "large"]) as endpoint:
        endpoint.script(
            lambda request: Say(fault="500") if endpoint.down and "Say 23" in request.prompt else None,
            route="chat/completions",
        )
        endpoint.script(answer, route="chat/completions")
        endpoint.down = False
        endpoint.p0 = lambda request: "0"
        yield endpoint


def write(folder, **fields):
    write_atomic(folder / "sums.json", json.dumps(CASES))
    plan = {"hypothesis": "Larger is better.", "suites": ["sums.json"], "local": 1, "repeats": 2, "max_retries": 0}
    plan |= {"baseline": {"model": "small"}, "change": {"model": "large"}}
    write_atomic(folder / "larger.json", json.dumps(plan | fields))
    return folder / "larger.json"


def test_an_experiment_from_its_file_to_its_records(server, tmp_path):
    write_atomic(tmp_path / "more.json", json.dumps(CASES[:2]))
    url = server.url.replace("//", "//user:planted-secret@")
    baseline = {"model": "small", "endpoint": url}
    path = write(tmp_path, suites=["sums.json", "more.json"], qc="test -f sums.json", baseline=baseline)
    outcome = run_experiment(path, out=tmp_path / "out")
    folder, verdict = outcome.folder, outcome.verdict
    assert (verdict.promoted, verdict.cases, verdict.cases_better, verdict.qc[0].candidate.passed) == (
        True,
        26,
        14,
        True,
    )

    asked = [
        request.model for request in server.requests if request.route == "chat/completions" and "Say " in request.prompt
    ]
    assert len(list(groupby(asked))) > 4

    def read(name):
        return json.loads((folder / name).read_text())

    experiment = read("experiment.json")
    assert read("compare.json")["decision"] == experiment["decision"]["outcome"] == verdict.decision
    assert (len(experiment["tasks"]), len(experiment["trials"])) == (26, 104)
    assert len(list(folder.glob("trials/*/candidate/2.json"))) == 26
    assert all((folder / path).is_file() for trial in experiment["trials"] for path in trial["evidence_refs"])
    ceiling = read("failures/taxonomy.json")["categories"]["model-ceiling"]
    assert (ceiling["baseline"], ceiling["candidate"]) == (28, 0)
    examples = read("failures/representative-trajectories.json")["trajectories"]
    assert [example["response"] for example in examples] == ["Pardon?"] * 3
    assert not [path for path in folder.rglob("*") if path.is_file() and b"planted-secret" in path.read_bytes()]

    unfinished = shutil.copytree(folder, folder.with_name("unfinished"), ignore=shutil.ignore_patterns("compare.json"))
    assert set(experiments_in(tmp_path / "out")) == {folder, unfinished}
    assert [(step.change, step.outcome) for step in read_series([folder, unfinished]).steps] == [
        ("model: small → large", "kept"),
        (None, "unfinished"),
    ]


def test_an_outage_needs_review_until_the_experiment_is_finished(server, tmp_path):
    server.down = True
    broken = run_experiment(write(tmp_path, repeats=1), endpoint=server.url, out=tmp_path / "out")
    assert broken.verdict.decision == "needs-review"
    assert f"fleet experiment {broken.folder}" in broken.verdict.reasons[-1]
    server.down = False
    before = len(server.requests)
    assert finish_experiment(broken.folder).verdict.promoted

    # As if the baseline had been finished by an earlier release, with other grading rules.
    (baseline,) = open_runs(broken.folder / "baseline")
    baseline.path.write_text(json.dumps(json.loads(baseline.path.read_text()) | {"verifier": "inference 0"}))
    write_manifest(baseline.folder)
    assert finish_experiment(broken.folder).verdict.promoted
    assert sum(b"Say " in request.body for request in server.requests[before:]) == 2


def with_p0(server, folder, candidate_answers):
    """An experiment in which the large model gives these answers to the P0 case, and then the last of them for ever."""
    answers = chain(candidate_answers, repeat(candidate_answers[-1]))
    server.p0 = lambda request: next(answers) if request.model == "large" else "0"
    path = write(folder, repeats=1)
    write_atomic(folder / "sums.json", json.dumps([CASES[0] | {"priority": "P0"}, *CASES[1:]]))
    return path


def test_a_disputed_p0_case_is_asked_again_and_a_stray_failure_is_forgiven(server, tmp_path):
    outcome = run_experiment(with_p0(server, tmp_path, ["Oops", "0"]), endpoint=server.url, out=tmp_path / "out")
    verdict = outcome.verdict
    assert (verdict.decision, verdict.cases, verdict.disputed_p0_cases) == ("promote-with-monitoring", 24, ())
    assert "10 of 10 on the baseline and 10 of 10 on the candidate" in " ".join(verdict.remaining_risk)
    asked = Counter(request.prompt for request in server.requests if b"Say " in request.body)
    assert (asked.pop("Say 0."), set(asked.values())) == (22, {2})
    for name, out in ((outcome.folder / "candidate", tmp_path), ("candidate", outcome.folder / "candidate")):
        assert [run.summary.total_tests for run in open_runs(name, out)] == [24]
    before = len(server.requests)
    assert (finish_experiment(outcome.folder).verdict, len(server.requests)) == (verdict, before)


def test_a_broken_p0_case_is_reverted_though_its_recheck_is_interrupted_and_meets_an_outage(server, tmp_path):
    def interrupt(event):
        if isinstance(event, Message) and "disputed" in event.text:
            raise Interrupted

    path = with_p0(server, tmp_path, ["Oops", Say(fault="500"), "Oops"])
    with pytest.raises(Interrupted, match="fleet experiment"):
        run_experiment(path, endpoint=server.url, out=tmp_path / "out", on_event=interrupt)
    (folder,) = experiments_in(tmp_path / "out")
    unfinished = finish_experiment(folder).verdict
    assert unfinished.decision == "needs-review" and f"fleet experiment {folder}" in unfinished.reasons[-1]
    verdict = finish_experiment(folder).verdict
    assert (verdict.decision, verdict.p0_qc_gate_regression_count) == ("revert", 1)
    assert sum(b"Say 0." in request.body for request in server.requests) == 23


def test_two_changes_are_blocked_before_anything_is_asked(server, tmp_path):
    path = write(tmp_path, change={"model": "large", "system_prompt": "Think."})
    outcome = run_experiment(path, endpoint=server.url, out=tmp_path / "out")
    assert (outcome.verdict.exit_code, outcome.folder, list(server.requests)) == (2, None, [])


def test_a_refused_experiment_leaves_no_folder(server, tmp_path):
    with pytest.raises(InputError, match="huge"):
        run_experiment(write(tmp_path, change={"model": "huge"}), endpoint=server.url, out=tmp_path / "out")
    assert experiments_in(tmp_path / "out") == []


def test_a_task_that_doing_nothing_passes_blocks_the_experiment(server, tmp_path):
    files = {
        "task.toml": 'schema_version = "1.1"',
        "instruction.md": "Do it.",
        "environment/Dockerfile": "FROM debian:12",
        "solution/solve.sh": "#!/bin/sh\ntrue",
        "tests/test.sh": "#!/bin/sh\necho 1 > /logs/verifier/reward.txt",
    }
    for name, content in files.items():
        write_atomic(tmp_path / "tasks/easy" / name, content)
    verdict = run_experiment(write(tmp_path, suites="tasks"), endpoint=server.url, out=tmp_path / "out").verdict
    assert (verdict.decision, list(server.requests)) == ("blocked", [])
    assert "doing nothing scores 1" in verdict.reasons[0]
