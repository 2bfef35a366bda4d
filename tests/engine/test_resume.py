import errno
import json
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

import fleet as api
from fleet.engine.ledger import exclusive
from fleet.engine.regrade import regrade
from fleet.engine.resume import resume
from fleet.engine.store import RunStore
from fleet.errors import InputError, Interrupted
from fleet.hosts.session_folder import session_folder
from fleet.modalities.inference import ChatModality
from fleet.results.journal import Journal
from fleet.results.schemas import verify
from tests.support.commands import FLEET, asked, fleet, latest, quiz, write_inventory, write_suite
from tests.support.endpoint import Say, ScriptedEndpoint


def start(server, tmp_path, cases=30, hosts=("--local", "1")):
    suite = write_suite(tmp_path, quiz(cases))
    arguments = ["bench", *hosts, "--suite", suite, "--endpoint", server.url, "--out", tmp_path]
    process = subprocess.Popen([*FLEET, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 60
    while len(asked(server)) < 3:
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.02)
    return process


def work_folders(run_folder):
    return list(Path("/var/tmp").glob(f"fleet-{json.loads((run_folder / 'config.json').read_text())['run_id']}-*"))


def test_an_outage_stops_early_and_resume_asks_only_what_is_open(tmp_path):
    with ScriptedEndpoint() as server:
        down = [True]
        server.script("Wrong", when="<0>").script(
            lambda r: Say(fault="500") if down and len(asked(server)) > 2 else None
        )
        inventory = write_inventory(tmp_path, {"a": {"fleet_system_prompt": "Old."}}, fleet_endpoint=server.url)
        run = api.bench(write_suite(tmp_path, quiz(20)), inventory=inventory, out=tmp_path, max_retries=0)
        assert (run.summary.errors, len(asked(server))) == (18, 5) and "endpoint is down" in run.summary.hosts[
            0
        ].problem
        down.clear()

        with exclusive(run.folder), pytest.raises(InputError, match="Another fleet"):
            resume(run.folder)
        inventory.write_text(inventory.read_text().replace("Old.", "New."))
        with pytest.raises(InputError, match="fleet_system_prompt"):
            resume(run.folder)
        inventory.write_text(inventory.read_text().replace("New.", "Old."))
        finished = resume(run.folder)
    assert (finished.summary.status, finished.summary.passed, finished.folder) == ("complete", 19, run.folder)
    assert [prompt for prompt, times in Counter(asked(server)).items() if times > 1] == [
        f"Question <{n}>" for n in (2, 3, 4)
    ]
    assert verify(run.folder) == []


def test_sigterm_saves_a_resumable_result(tmp_path):
    with ScriptedEndpoint(delay=0.2) as server:
        process = start(server, tmp_path)
        process.terminate()
        _, said = process.communicate(timeout=30)
        result, folder = latest(tmp_path)
        assert process.returncode == 130 and f"fleet resume {folder}" in said
        assert result["status"] == "incomplete" and result["total_tests"] == 30 and result["passed"] >= 2
        assert not work_folders(folder) and verify(folder) == []
        server.delay = 0
        assert fleet("resume", "latest", "--out", tmp_path).returncode == 0
    assert len(asked(server)) <= 31


def test_resume_reattaches_to_a_runner_that_outlived_its_controller(tmp_path):
    with ScriptedEndpoint(delay=0.1) as server:
        process = start(server, tmp_path)
        process.kill()
        process.communicate()
        run = resume("latest", tmp_path)
    assert run.summary.passed == len(asked(server)) == 30 and not work_folders(run.folder)


def test_the_next_run_collects_a_dead_runs_journal_and_then_reaps_it(tmp_path):
    with ScriptedEndpoint(delay=0.2) as server:
        process = start(server, tmp_path, cases=300)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        (dead,) = (path.parent for path in tmp_path.glob("*/*/*/config.json"))
        assert work_folders(dead)
        api.bench(write_suite(tmp_path, quiz(1), "next.json"), local=1, endpoint=server.url, out=tmp_path)
    assert not work_folders(dead) and not list(Path(os.environ["XDG_STATE_HOME"], "fleet/runs").iterdir())
    assert api.load(dead).summary.passed >= 2 and verify(dead) == []


def test_resuming_a_complete_run_removes_a_killed_sessions_folder(tmp_path):
    with ScriptedEndpoint() as server:
        run = api.bench(write_suite(tmp_path, quiz(1)), local=1, endpoint=server.url, out=tmp_path)
    with session_folder() as live:
        (dead := live.with_name(f"{live.name}-dead")).mkdir()
        resume(run.folder)
        assert live.exists() and not dead.exists()


def test_a_second_run_on_one_endpoint_waits_and_says_so(tmp_path):
    with ScriptedEndpoint() as server:
        server.script(Say("OK", delay=600), when="<2>", times=1)
        first = start(server, tmp_path, cases=3)
        notes = []

        def release(event):
            notes.append(getattr(event, "text", ""))
            if "Waiting for another run" in notes[-1]:
                first.terminate()

        run = api.bench(tmp_path / "quiz.json", local=1, endpoint=server.url, out=tmp_path, on_event=release)
        first.communicate(timeout=30)
    assert (first.returncode, run.summary.passed) == (130, 3)


def test_regrade_changes_verdicts_without_asking_and_keeps_the_original(tmp_path):
    cases = quiz(3)
    with ScriptedEndpoint() as server:
        run = api.bench(write_suite(tmp_path, cases), local=1, endpoint=server.url, out=tmp_path)
    same = regrade(run.folder, out=tmp_path)
    assert same.drift == [] and list(same.run.rows) == list(run.rows)

    cases[1]["expected_contains"] = ["Other"]
    changed = regrade(run.folder, write_suite(tmp_path, cases, "corrected.json"), tmp_path)
    assert [(one.id, one.before, one.after) for one in changed.drift] == [("q1", "passed", "failed")]
    assert changed.run.summary.regraded_from == run.summary.run_id
    assert verify(run.folder) == verify(changed.run.folder) == []

    cases[2]["prompt"] = "Something else"
    with pytest.raises(InputError, match="case q2 asks what the run never asked"):
        regrade(run.folder, write_suite(tmp_path, cases, "other.json"), tmp_path)


def test_an_unreadable_judge_is_asked_again_but_the_agent_is_not(tmp_path):
    cases = [{"id": "q", "prompt": "Question <0>", "judge": {"rubric": "Says OK.", "model": "judge", "min_score": 0.5}}]
    with ScriptedEndpoint(["agent", "judge"]) as server:
        verdict = ["I cannot say."]
        server.script(lambda request: verdict[0], model="judge")
        run = api.bench(write_suite(tmp_path, cases), local=1, model="agent", endpoint=server.url, out=tmp_path)
        assert [row.error.kind for row in run.rows] == ["judge"]
        verdict[0] = '{"reasoning": "It does.", "score": 1}'
        (row,) = resume(run.folder).rows
    assert (row.status, row.judge_reasoning) == ("passed", "It does.")
    assert len([r for r in server.requests if r.method == "POST" and r.model == "agent" and "<0>" in r.prompt]) == 1
    assert regrade(run.folder, out=tmp_path).run.summary.passed == 1  # The endpoint has gone by now.


def test_a_journal_stays_on_a_host_whose_runner_cannot_say_what_it_holds(tmp_path):
    python, broken = tmp_path / "python", tmp_path / "broken"
    python.write_text(f'#!/bin/sh\nif rm {broken} 2>/dev/null; then exit 137; fi\nexec python3 "$@"\n')
    python.chmod(0o755)
    inventory = write_inventory(tmp_path, {"a": {"ansible_python_interpreter": str(python)}})
    with ScriptedEndpoint(delay=0.1) as server:
        process = start(server, tmp_path, cases=20, hosts=("-i", inventory))
        process.kill()
        process.communicate()
        broken.touch()
        assert work_folders(resume("latest", tmp_path).folder) and not broken.exists()
        assert resume("latest", tmp_path).summary.passed == len(asked(server)) == 20


def test_ctrl_c_stops_every_runner_although_grading_is_slow(tmp_path, monkeypatch):
    interrupted = []

    def slow_check(modality, case, evidence, grade=ChatModality.grade):
        if not interrupted:
            interrupted.append(os.kill(os.getpid(), signal.SIGINT))
        time.sleep(0.1 * (len(interrupted) == 1))
        return grade(modality, case, evidence)

    def write_results(store, write=RunStore.write_results):
        interrupted.append("the rest can be graded quickly")
        return write(store)

    monkeypatch.setattr(ChatModality, "grade", slow_check)
    monkeypatch.setattr(RunStore, "write_results", write_results)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ScriptedEndpoint(delay=0.02) as server, pytest.raises(Interrupted):
            api.bench(write_suite(tmp_path, quiz(2000)), local=2, endpoint=server.url, out=tmp_path)
    finally:
        signal.signal(signal.SIGINT, before)
    result, folder = latest(tmp_path)
    assert not work_folders(folder) and result["passed"] >= len(asked(server)) - 2


def test_an_earlier_runs_trouble_does_not_stop_this_one(tmp_path, monkeypatch):
    with ScriptedEndpoint(delay=0.1) as server:
        process = start(server, tmp_path)
        process.kill()
        process.communicate()
        (dead,) = (path.parent for path in tmp_path.glob("*/*/*/config.json"))
        (damaged := Path(os.environ["XDG_STATE_HOME"], "fleet/runs/damaged")).mkdir()
        (damaged / "entry.json").touch()

        def on_full_disk(journal, *replies, append=Journal.append):
            if journal.folder.is_relative_to(dead):
                raise OSError(errno.ENOSPC, "No space left on device")
            append(journal, *replies)

        said, suite = [], write_suite(tmp_path, quiz(1), "next.json")
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "append", on_full_disk)
            run = api.bench(suite, local=1, endpoint=server.url, out=tmp_path, on_event=said.append)
        assert run.summary.passed == 1 and work_folders(dead) and "No space left" in str(said)
        assert resume(dead).summary.passed == 30
