"""Proxies that are set up in other ways than one name for one model."""

import secrets
from dataclasses import replace

import pytest

from fleet.engine.probe import choose_model, list_models
from fleet.errors import InputError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.wire.endpoint import Dialect, parse_endpoint
from fleet.wire.jobs import JobWriter
from fleet.wire.requests import HttpRequest, Media
from tests.hosts.test_runner import Here
from tests.support.commands import fleet, latest, quiz, write_suite
from tests.support.endpoint import Say, ScriptedEndpoint


@pytest.fixture
def runner():
    runner = RunnerClient(Here(), secrets.token_hex(8))
    yield runner
    runner.clean()


def test_a_model_behind_a_wildcard_may_be_named(runner):
    with ScriptedEndpoint(models=["chat", "openai/*"]) as server:
        endpoint = parse_endpoint(f"{server.url}?api-version=1")
        listed = list_models(runner, endpoint)
    assert server.requests[0].path.endswith("/models?api-version=1&return_wildcard_routes=true")
    assert choose_model("openai/my-own", listed, endpoint) == "openai/my-own"
    with pytest.raises(InputError, match="no model 'caht'"):
        choose_model("caht", listed, endpoint)
    with pytest.raises(InputError, match="Name a model"):
        choose_model(None, ["*"], endpoint)


def test_a_server_that_refuses_the_question_about_wildcards_is_asked_without(runner):
    with ScriptedEndpoint(flavour="openai") as server:
        usual = server.decide
        server.decide = lambda request: (Say(status=400, body={}), None) if "?" in request.path else usual(request)
        assert list_models(runner, parse_endpoint(server.url)) == ["scripted"]


def test_litellm_is_told_not_to_retry_an_upload(runner, tmp_path):
    (tmp_path / "a.wav").write_bytes(b"RIFF")
    request = HttpRequest("audio/transcriptions", form={"file": Media(tmp_path / "a.wav", "audio/wav")})
    with ScriptedEndpoint().script("Hello") as server:
        endpoint, writer = replace(parse_endpoint(server.url), dialect=Dialect(litellm=True)), JobWriter(False)
        job = writer.http("a", request, endpoint, "scripted")
        list(runner.run(Batch([job], endpoint=endpoint, files=writer.files)))
    assert server.requests[0].headers["x-litellm-num-retries"] == "0"


def test_a_group_s_other_deployment_is_not_another_model(tmp_path):
    body = {"model": "vllm/own-name", "choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}]}
    with ScriptedEndpoint() as server:
        server.script(Say(body=body, headers={"x-litellm-model-id": "sibling"}), when="<0>")
        server.script(Say(body=body), when="<1>")
        options = ["--local", 1, "--max-retries", 0, "--endpoint", server.url, "--out", tmp_path / "out"]
        fleet("bench", "--suite", write_suite(tmp_path, quiz(2)), *options)
    assert [row["status"] for row in latest(tmp_path / "out")[0]["results"]] == ["passed", "error"]
