import os
import signal
import time
from pathlib import Path

import pytest

KEY = "sk-planted-0123456789"


def chat(key):
    return {"key": key, "kind": "http", "route": "chat/completions", "json": {"key": key}}


def shell(script, **more):
    return {"key": "k", "kind": "command", "argv": ["sh", "-c", script], **more}


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


def wait_for(path):
    for _ in range(500):
        if path.exists() and path.read_text():
            return path.read_text().strip()
        time.sleep(0.02)
    raise AssertionError(f"{path} never appeared")


def test_every_job_is_done_once_even_if_the_start_is_repeated(host, server):
    jobs = [chat(str(n)) for n in range(40)]
    host.start(jobs, wait=0, endpoint={"url": server.url}, concurrency=8)
    answer, records = host.start(jobs, endpoint={"url": server.url}, concurrency=8)
    assert answer == {"more": False, "why": ""}
    assert sorted(int(record["key"]) for record in records) == list(range(40)) and len(server.seen) == 40


def test_it_stops_early_only_when_the_probe_fails_too(host, server):
    def play(handler):
        healthy = b"probe" in handler.body and len(server.seen) < 6
        handler.answer() if healthy else handler.whole({}, 500)

    server.plays = [play]
    answer, records = host.start([chat(str(n)) for n in range(50)], endpoint={"url": server.url}, probe=chat("probe"))
    assert len(records) == 6 and "endpoint is down" in answer["why"]


@pytest.mark.parametrize("is_up, done", [(False, 3), (True, 4)])
def test_silent_commands_stop_early_only_if_their_endpoint_gives_no_reply(host, server, is_up, done):
    server.plays = [lambda handler: handler.whole({}, 404) if is_up else setattr(handler, "close_connection", True)]
    answer, records = host.start([shell("sleep 9", timeout=0.1)] * 4, endpoint={"url": server.url})
    assert (len(records), "endpoint is down" in answer["why"]) == (done, not is_up)


def test_an_abandoned_runner_stops_and_keeps_its_journal(host):
    host.start([shell("sleep 0.1")] * 200, wait=0, patience=0.3)
    assert "nobody was collecting" in wait_for(host.folder / "b.end")
    assert 0 < len(host.poll()[1]) < 200


def test_stopping_drops_what_is_in_flight_and_ends_it(host, tmp_path):
    host.start([shell("echo one"), shell(f"echo $$ > {tmp_path}/pid; exec sleep 60")], wait=0)
    pid = wait_for(tmp_path / "pid")
    answer, records = host.poll(stop=True)
    assert not answer["more"] and [record["stdout"] for record in records] == ["one\n"]
    assert host.call(clean=True)[0]["left"] == [] and not is_alive(pid)


def test_cleaning_finds_what_a_killed_runner_left(host, tmp_path):
    host.start([shell(f"setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 60' & sleep 60")], wait=0)
    pid = wait_for(tmp_path / "pid")
    os.kill(int((host.folder / "b.lock").read_text()), signal.SIGKILL)
    assert host.poll()[0] == {"more": False, "why": "the runner was killed"}
    report, _ = host.call(clean=True)
    assert f"process {pid}" in report["removed"] and report["left"] == []
    assert not is_alive(pid) and not host.folder.exists()


def test_a_command_gets_the_key_and_no_file_does(host):
    endpoint = {"url": "http://litellm.example/v1", "key": KEY}
    job = shell('cat; echo " $OPENAI_API_KEY"; echo $FLEET_API_KEY >&2', stdin="é" * 200_000)
    _, (record,) = host.start([job], endpoint=endpoint, secrets=[KEY])
    assert (record["stdout"], record["stderr"]) == ("é" * 200_000 + " [redacted]\n", "[redacted]\n")
    assert not [
        path for path in host.folder.iterdir() if KEY.encode() in path.read_bytes() or path.stat().st_mode & 0o77
    ]


@pytest.mark.parametrize(
    "script, kind",
    [
        ("exit 3", "exit"),
        ("yes", "loop"),
        ("sleep 9", "silence"),
        ("echo banner; sleep 9", "silence"),
        ("exec >&- 2>&-; sleep 9", "silence"),
        ("while :; do echo a; sleep 0.05; done", "deadline"),
        ("echo banner; for call in 1 2 3; do sleep 0.6; echo answer; done", None),
        ("sleep 9 &", None),
    ],
)
def test_how_a_command_can_end(host, script, kind):
    _, (record,) = host.start([shell(script, timeout=1)])
    assert record.get("fault", {}).get("kind") == kind


def test_a_busy_runner_loses_no_record_and_reads_headers(host, server):
    server.plays = [lambda handler: handler.answer(X_LiteLLM_Version=" 1.2 ")]
    _, records = host.start([chat(str(n)) for n in range(1500)], endpoint={"url": server.url}, concurrency=4)
    assert sorted(int(record["key"]) for record in records) == list(range(1500))
    assert {record["headers"]["x-litellm-version"] for record in records} == {"1.2"}


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_clock_step_does_not_stop_the_runner(host, step):
    host.start([shell("sleep 0.1")] * 8, wait=0)
    os.utime(host.folder / "b.lock", (time.time() + step,) * 2)
    time.sleep(0.5)
    answer, records = host.poll()
    assert (answer["why"], len(records)) == ("", 8)
