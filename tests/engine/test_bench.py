"""Whole runs on local agents, through the real Ansible and the real runner."""

import json
import socket
from itertools import groupby
from pathlib import Path

import pytest

import fleet as api
from fleet.errors import InputError
from tests.support.commands import asked, fleet, latest, quiz, write_inventory, write_suite
from tests.support.endpoint import Say, ScriptedEndpoint

KEY = "sk-planted-0123456789"


def test_a_run_leaves_the_documented_files_and_nothing_else(tmp_path):
    out, suite = tmp_path / "résultats 1", write_suite(tmp_path, quiz(4))
    with ScriptedEndpoint(key=KEY, cache=True, price=0.001) as server:
        server.script("Wrong", when="<2>").script(f"OK, your key is {KEY}", when="<3>")
        options = ["--local", 2, "--repeats", 2, "--label", "first", "--fail-under", 80, "--json"]
        count = tmp_path / "count.py"
        count.write_text("import json, sys\njson.dump({'n': len(list(open(sys.argv[2])))}, open(sys.argv[4], 'w'))")
        options += ["--metric", count]
        done = fleet("bench", "--suite", suite, "--endpoint", server.url, "--out", out, *options, FLEET_API_KEY=KEY)
    result, folder = latest(out)
    assert done.returncode == 1 and json.loads(done.stdout)["pass_rate"] == 75
    assert json.loads(done.stdout)["custom_metrics"]["local-2"] == {"count": {"n": 8}}
    assert (result["status"], result["model"], result["passed"], result["failed"]) == ("complete", "scripted", 12, 4)
    assert [(r["host"], r["id"], r["attempt"]) for r in result["results"]] == [
        (f"local-{h}", f"q{n}", a) for h in (1, 2) for n in range(4) for a in (1, 2)
    ]
    assert all(r["ttft_s"] <= r["wall_s"] and r["cost_usd"] > 0 for r in result["results"])
    assert result["hosts"][1]["same_profile_as"] == "local-1"

    stored = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    per_host = [f"hosts/local-{n}/{name}" for n in (1, 2) for name in ("journal.jsonl", "result.json")]
    rest = ["manifest.json", "report.html", "run.log", "suite/quiz.json"]
    assert stored == ["cleanup.json", "config.json", *per_host, *rest]
    cleaned = json.loads((folder / "cleanup.json").read_text())["hosts"]
    assert [host["clean"] for host in cleaned] == [True, True] and not any(
        Path(h["removed"][0]).exists() for h in cleaned
    )
    assert not [path for path in out.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]

    cases = [r.json for r in server.requests if "Question <" in (r.prompt or "")]
    assert len(cases) == 16 and not [r for r in server.requests if "health" in r.path or b"expected" in r.body]
    assert all(c["cache"] == {"no-cache": True} and c["disable_fallbacks"] and c["num_retries"] == 0 for c in cases)

    assert fleet("verify", "first", "--out", out).returncode == 0
    path = folder.with_name(folder.name + ".json")
    path.write_text(path.read_text().replace('"status":"failed"', '"status":"fine"', 1))
    (folder / "hosts/local-1/journal.jsonl").unlink()
    failed = fleet("verify", "latest:quiz", "--out", out)
    assert failed.returncode == 1
    assert all(
        text in failed.stdout for text in ("has been altered", "journal.jsonl is missing", "'fine' is not one of")
    )


def test_models_take_turns_each_after_a_warm_up(tmp_path):
    with ScriptedEndpoint(["a", "b"], flavour="openai", refuses=["temperature"], delay=0.02) as server:
        run = api.bench(
            write_suite(tmp_path, quiz(3)), local=2, model=["a", "b"], endpoint=server.url, out=tmp_path, concurrency=1
        )
    posts = [(r.model, "Question <" in r.prompt) for r in server.requests if r.method == "POST"]
    assert [turn for turn, _ in groupby(posts)] == [("b", False), ("a", False), ("a", True), ("b", False), ("b", True)]
    assert server.most_in_flight == run.summary.concurrency == 1
    assert run.summary.passed == 12 and run.summary.model is None
    assert "refused `temperature`" in run.summary.hosts[0].notes[0]


def test_outages_are_errors_and_a_models_limits_are_failures(tmp_path):
    faults = ["overflow", "error-event", "loop", "fallback", "trickle", "silence", None, "cut", None, "echo-key"]
    with ScriptedEndpoint(key=KEY) as server:
        for n, fault in enumerate(faults):
            server.script(Say("OK", fault=fault), when=f"<{n}>")
        options = ["--local", 1, "--timeout", 1.5, "--max-retries", 0, "--concurrency", 3, "--out", tmp_path]
        done = fleet(
            "bench", "--suite", write_suite(tmp_path, quiz(10)), "--endpoint", server.url, *options, FLEET_API_KEY=KEY
        )
    result, _ = latest(tmp_path)
    assert done.returncode == 3 and "fleet resume" in done.stderr and KEY not in done.stdout + done.stderr + str(result)
    assert [(r["status"], r["error"] and r["error"]["kind"]) for r in result["results"]] == [
        ("failed", "context_overflow"),
        ("error", "stream_error"),
        ("failed", "loop"),
        ("error", "other_model"),
        ("failed", "timeout"),
        ("error", "silence"),
        ("passed", None),
        ("error", "cut"),
        ("passed", None),
        ("error", "server_error"),
    ]
    assert (result["status"], result["failed"], result["errors"]) == ("incomplete", 8, 5)


@pytest.mark.parametrize(
    ("server", "options", "key", "message"),
    [
        ({"key": KEY}, {}, "sk-wrong-key", "refused the key"),
        ({"key": KEY}, {}, "", "FLEET_API_KEY"),
        ({"flavour": "llama"}, {"model": "other"}, "", "has no model 'other'. It has: scripted"),
        ({"models": ["a", "b"]}, {}, "", "Name a model .* It has: a, b"),
        ({"models": ["a", "b"], "text_only": ["b"]}, {"model": ["a", "b"]}, "", "can take images"),
    ],
)
def test_bad_input_is_refused_before_any_case_is_sent(tmp_path, monkeypatch, server, options, key, message):
    monkeypatch.setenv("FLEET_API_KEY", key)
    with ScriptedEndpoint(**server) as endpoint, pytest.raises(InputError, match=message):
        api.bench("vision-ocr", local=1, endpoint=endpoint.url, out=tmp_path / "out", **options)
    assert len({r.prompt for r in endpoint.requests if r.method == "POST"}) <= 1
    assert not (tmp_path / "out").exists()


def test_a_dead_host_is_named_and_the_others_go_on(tmp_path):
    with ScriptedEndpoint() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1]}
        hosts = {
            "dead": dead,
            "bare": {"ansible_python_interpreter": "/no/python3"},
            "terse": {"fleet_system_prompt": "Be {{ brief }}.", "fleet_params": {"temperature": 0.5}},
            "cli": {"fleet_command": "sed s/Question/OK/", "fleet_live": True, "fleet_version_command": "echo 1.2"},
        }
        inventory = write_inventory(tmp_path, hosts, fleet_endpoint=server.url)
        run = api.bench(write_suite(tmp_path, quiz(2)), inventory=inventory, out=tmp_path)
    dead, bare, terse, cli = run.summary.hosts
    assert (dead.errors, bare.errors, terse.passed, cli.passed) == (2, 2, 2, 2)
    assert "Connection refused" in dead.problem and "no python3" in bare.problem
    assert (cli.kind, cli.agent_version, terse.kind, terse.served_model) == (
        "command",
        "1.2",
        "model",
        "openai/scripted",
    )
    sent = next(r.json for r in server.requests if "Question <" in (r.prompt or ""))
    assert sent["messages"][0]["content"] == "Be {{ brief }}." and sent["temperature"] == 0.5


def test_shards_of_a_lost_host_go_to_the_others(tmp_path):
    hosts = {"a": {}, "b": {}, "lost": {"ansible_python_interpreter": "/no/python3"}}
    with ScriptedEndpoint() as server:
        inventory = write_inventory(tmp_path, hosts, fleet_endpoint=server.url)
        run = api.bench(write_suite(tmp_path, quiz(9)), inventory=inventory, shard=True, out=tmp_path)
    assert run.summary.status == "complete"
    assert sorted(row.id for row in run.rows) == [f"q{n}" for n in range(9)] and len(asked(server)) == 9
    assert [host.total_tests for host in run.summary.hosts] == [5, 4, 0]


def test_a_dry_run_shows_the_waves_and_touches_nothing(tmp_path):
    options = ["--local", 3, "--model", "a", "--model", "b", "--concurrency", 2, "--out", tmp_path / "out", "--json"]
    with ScriptedEndpoint() as server:
        done = fleet("bench", "--suite", "basic-reasoning", "--endpoint", server.url, "--dry-run", *options)
    waves = [wave["agents"] for wave in json.loads(done.stdout)["suites"][0]["waves"]]
    assert waves == [["local-1/a", "local-2/a"], ["local-3/a"], ["local-1/b", "local-2/b"], ["local-3/b"]]
    assert not server.requests and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vmids", "204-200"], "204-200"),
        (["--local", 1, "--repeats", 0], "--repeats should be greater"),
        (["--local", 1], "has no endpoint"),
        (["--local", 1, "-i", "nowhere.yml"], "no inventory at"),
    ],
)
def test_bad_usage_is_one_message_and_exit_2(tmp_path, options, message):
    done = fleet("bench", "--suite", "basic-reasoning", *options, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and message in done.stderr
