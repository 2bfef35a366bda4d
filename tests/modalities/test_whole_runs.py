"""The modalities through `fleet bench`, with real runners and the scripted endpoint."""

import json
import os
import subprocess
import sys

import pytest

from fleet.modalities import load_suite
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import write_suite


@pytest.fixture
def fleet(tmp_path):
    def run(*arguments):
        environment = os.environ | {"FLEET_API_KEY": "sk-planted-key", "XDG_STATE_HOME": str(tmp_path / "state")}
        environment.pop("FLEET_INVENTORY", None)
        command = [sys.executable, "-m", "fleet", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def results(folder):
    return {path.parent.name: json.loads(path.read_text()) for path in folder.glob("results/*/*/*.json")}


def test_media_suites_behind_a_response_cache(tmp_path, fleet):
    names = ["embeddings-retrieval", "stt-basic", "tts-basic", "imagegen-basic"]
    with ScriptedEndpoint(["agent", "grader"], key="sk-planted-key", cache=True).learn(*names) as server:
        models = ["--model", "agent", "--stt-model", "grader", "--vision-model", "grader"]
        done = fleet("bench", "--local", 2, "--endpoint", server.url, *models, *(f"--suite={name}" for name in names))
    assert done.returncode == 0, done.stderr
    found = results(tmp_path)
    assert {name: result["pass_rate"] for name, result in found.items()} == dict.fromkeys(names, 100)
    metrics = [found[name]["hosts"][1]["metrics"] for name in names]
    assert (metrics[0]["mrr"], metrics[1]["wer"], metrics[2]["wer"], metrics[3]["adherence"]) == (1, 0, 0, 1)


def test_an_unreadable_judge_is_asked_again_but_the_agent_is_not(tmp_path, fleet):
    case = {"id": "hello", "prompt": "Greet me.", "judge": {"rubric": "It is polite.", "model": "umpire"}}
    with ScriptedEndpoint(["agent", "umpire"], default="Go away.") as server:
        server.script("Hard to say.", when="It is polite.", times=1)
        server.script('{"reasoning": "Rude.", "score": 1}', when="It is polite.")
        suite = write_suite(tmp_path, [case])
        assert fleet("bench", "--local=1", "--endpoint", server.url, "--model=agent", "--suite", suite).returncode == 3
        assert fleet("resume", "latest").returncode == 0
    (row,) = results(tmp_path)["suite"]["results"]
    assert (row["status"], row["judge_reasoning"]) == ("failed", "Rude.")
    assert sum(request.prompt == "Greet me." for request in server.requests) == 1
    assert fleet("suite", "add", "latest", "hello", "--to", "kept.yaml").returncode == 0
    assert load_suite(tmp_path / "kept.yaml").cases[0].judge.rubric == "It is polite."


def test_the_key_does_not_go_to_an_images_url(tmp_path, fleet):
    picture = load_suite("vision-ocr").cases[0].pictures[0].path.read_bytes()
    with ScriptedEndpoint(key="sk-planted-key") as server, ScriptedEndpoint() as store:
        server.script(Say(body={"data": [{"url": f"{store.url}/sign"}]}))
        store.script(Say(body=picture, headers={"content-type": "image/jpeg"}), route="sign")
        suite = write_suite(tmp_path, [{"prompt": "A sign", "steps": 1}])
        done = fleet("bench", "--local=1", "--endpoint", server.url, "--suite", suite)
    assert done.returncode == 0, done.stderr
    assert results(tmp_path)["suite"]["passed"] == 1
    assert ["authorization" in request.headers for request in store.requests] == [False]
