"""A run's record is true, and lasts: what was sent, how many requests overlapped, and what reached the disk."""

import base64
import json
import os
import resource
import subprocess

import pytest

import fleet as api
from fleet.engine.concurrency import Intervals, peak_concurrency
from fleet.engine.regrade import regrade
from fleet.engine.resume import resume
from fleet.hosts.runner_client import RunnerClient
from fleet.results.schemas import verify
from fleet.wire.reply import Reply
from tests.support.commands import FLEET, asked, fleet, latest, quiz, write_inventory, write_suite
from tests.support.endpoint import Say, ScriptedEndpoint, media

KEY = "sk-planted-0123456789"


def test_every_model_is_sent_the_frozen_image(tmp_path):
    original = media.picture("first", (64, 64))
    (tmp_path / "page.png").write_bytes(original)
    suite = write_suite(tmp_path, [{**quiz(1)[0], "image": "page.png"}])

    def swap(request):
        (tmp_path / "page.png").write_bytes(media.picture("second", (64, 64)))

    with ScriptedEndpoint(["a", "b"]) as server:
        server.script(swap, when="<0>")
        run = api.bench(suite, local=1, model=["a", "b"], endpoint=server.url, out=tmp_path)
    sent = [r.images[0].partition(",")[2] for r in server.requests if r.method == "POST" and "<0>" in r.prompt]
    assert list(map(base64.b64decode, sent)) == [original] * 2 and verify(run.folder) == []
    assert (tmp_path / "page.png").read_bytes() != original


def test_mixed_models_on_one_host_run_at_once_and_the_record_says_how_many(tmp_path):
    with ScriptedEndpoint(["a", "b", "c"]) as server:
        server.script(Say("OK", delay=3), when="Question")
        options = {"model": ["a", "b", "c"], "mix_models": True, "concurrency": 6}
        run = api.bench(write_suite(tmp_path, quiz(1)), local=1, endpoint=server.url, out=tmp_path, **options)
    assert server.most_in_flight == run.summary.concurrency == 3
    assert [host.concurrency for host in run.summary.hosts] == [3, 3, 3]


@pytest.mark.parametrize(
    ("agents", "peaks"),
    [
        ([[(0, 1), (1, 1), (2, 1)]], [1]),
        ([[(0, 1.0004), (1, 1)]], [1]),
        ([[(0, 10)], [(1, 1), (3, 1)], [(3.5, 1)], [(20, 1)], []], [3, 3, 3, 1, None]),
        ([[(5, 0.0002)]], [1]),
    ],
)
def test_concurrency_is_the_peak_while_an_agent_was_at_work(agents, peaks):
    intervals = [Intervals() for _ in agents]
    for one, requests in zip(intervals, agents, strict=True):
        for started, wall_s in requests:
            one.add(Reply(started=1_800_000_000 + started, wall_s=wall_s))
    assert peak_concurrency(intervals) == peaks


def test_open_files_do_not_grow_with_agents_times_suites(tmp_path):
    """Two files for each of these 12 x 12 would be more than the limit."""
    suites = [word for n in range(12) for word in ("--suite", write_suite(tmp_path, quiz(1), f"{n}.json"))]
    models = [f"m{n}" for n in range(6)]
    with ScriptedEndpoint(models) as server:
        options = ["--local", "2", "--mix-models", *(word for model in models for word in ("--model", model))]
        done = subprocess.run(
            [*FLEET, "bench", *suites, *options, "--endpoint", server.url, "--out", tmp_path, "--json"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert [run["passed"] for run in json.loads(done.stdout)["runs"]] == [12] * 12


def test_a_journal_is_on_the_disk_before_the_hosts_copy_is_removed(tmp_path, monkeypatch):
    synced, at_cleanup = {}, []

    def fsync(descriptor):
        synced[os.readlink(f"/proc/self/fd/{descriptor}")] = os.fstat(descriptor).st_size

    def clean(runner, clean=RunnerClient.clean):
        at_cleanup.append(dict(synced))
        return clean(runner)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(RunnerClient, "clean", clean)
    with ScriptedEndpoint() as server:
        run = api.bench(write_suite(tmp_path, quiz(3)), local=1, endpoint=server.url, out=tmp_path)
    journal = run.folder / "hosts/local-1/journal.jsonl"
    assert at_cleanup[0][str(journal)] == journal.stat().st_size
    needed = [journal.parent, run.folder / "config.json", run.folder / "suite/quiz.json", run.folder, run.folder.parent]
    assert set(map(str, needed)) <= at_cleanup[0].keys()


def test_a_host_named_note_is_resumed_and_regraded_like_any_other(tmp_path):
    with ScriptedEndpoint() as server:
        server.script(Say(fault="500"), when="<1>", times=1)
        inventory = write_inventory(tmp_path, {"note": {}}, fleet_endpoint=server.url)
        run = api.bench(write_suite(tmp_path, quiz(3)), inventory=inventory, out=tmp_path, max_retries=0)
        assert (run.summary.passed, resume(run.folder).summary.passed, len(asked(server))) == (2, 3, 4)
    assert regrade(run.folder, out=tmp_path).run.summary.passed == 3


def test_resume_takes_a_longer_timeout_and_records_it(tmp_path):
    with ScriptedEndpoint() as server:
        server.script(Say("OK", delay=2.5), when="<0>")
        options = ["--local", 1, "--endpoint", server.url, "--timeout", 1, "--max-retries", 0, "--out", tmp_path]
        assert fleet("bench", "--suite", write_suite(tmp_path, quiz(1)), *options).returncode == 3
        assert fleet("resume", "latest", "--timeout", 30, "--out", tmp_path).returncode == 0
    result, folder = latest(tmp_path)
    assert (result["passed"], result["settings"]["timeout"], verify(folder)) == (1, 30, [])


def test_the_log_says_what_happened_and_holds_no_secret(tmp_path):
    with ScriptedEndpoint(key=KEY) as server:
        server.script(Say(fault="echo-key"), when="<1>")
        options = ["--local", 1, "--endpoint", f"{server.url}?token=planted-0123456789", "--out", tmp_path, "-v"]
        done = fleet("bench", "--suite", write_suite(tmp_path, quiz(2)), *options, FLEET_API_KEY=KEY)
    _, folder = latest(tmp_path)
    for log in ((folder / "run.log").read_text(), done.stderr):
        assert all(text in log for text in ("lists: scripted", "stage cases", "|q1: server_error", "1 of 2 passed"))
        assert "planted" not in log
    assert verify(folder) == []


def test_a_label_covers_every_suite_in_resume_and_regrade(tmp_path):
    suites = [word for n in (1, 2) for word in ("--suite", write_suite(tmp_path, quiz(n), f"{n}.json"))]
    with ScriptedEndpoint() as server:
        server.script(Say(fault="500"), when="<0>", times=2)
        options = ["--local", 1, "--endpoint", server.url, "--max-retries", 0, "--param", "top_p=0.5", "--label", "x"]
        assert fleet("bench", *suites, *options, cwd=tmp_path).returncode == 3
        resumed = json.loads(fleet("resume", "x", "--json", cwd=tmp_path).stdout)["runs"]
    assert [(run["suite"], run["passed"]) for run in resumed] == [("1.json", 1), ("2.json", 2)]
    assert [r.json["top_p"] for r in server.requests if r.method == "POST" and "<0>" in r.prompt] == [0.5] * 4
    assert fleet("regrade", "x", "--label", "y", cwd=tmp_path).returncode == 0
    assert [suite.suite for suite in api.compare("y", out=tmp_path / "results").suites] == ["1.json", "2.json"]
