"""Proxies that are set up in other ways than one name for one model."""

import secrets
from dataclasses import replace
from threading import Event

import pytest

from fleet.engine.probe import choose_model, list_models, require_listed, warm_up
from fleet.errors import InputError, OutageError
from fleet.hosts.runner_client import Batch, RunnerClient
from fleet.results.config import Settings
from fleet.wire.endpoint import Dialect, parse_endpoint
from fleet.wire.jobs import JobWriter
from fleet.wire.requests import CHAT, HttpRequest, Media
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
        require_listed("caht", listed, endpoint)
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


HELLO = HttpRequest(CHAT, {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 16})
THOUGHT = "Let me see. " * 100


def probe(runner, server, model="scripted", reasoning_tokens=8192):
    endpoint = parse_endpoint(server.url)
    listed = list_models(runner, endpoint)
    model = choose_model(model, listed, endpoint)
    return warm_up(runner, endpoint, model, HELLO, listed, Settings(), Event(), reasoning_tokens)


def listing(server, body):
    return server.script(Say(body=body), route="models")


def answering_as(server, name):
    return server.script(Say(body={"model": name, "choices": [{"message": {"content": "OK"}}]}))


def test_a_bare_array_is_a_list_of_models_and_loading_is_waited_for(runner):
    with ScriptedEndpoint() as server:
        server.script(Say(status=503, body={"error": {"message": "Loading model"}}), route="models", times=3)
        assert list_models(runner, parse_endpoint(listing(server, [{"id": "a"}]).url)) == ["a"]


def test_a_hidden_alias_is_taken_and_a_misspelt_name_is_not(runner):
    with listing(ScriptedEndpoint(["shown", "hidden"]), {"data": [{"id": "shown"}]}) as server:
        assert probe(runner, server, "hidden").endpoint.dialect.model_names == ("hidden",)
        with pytest.raises(InputError, match=r"no model 'hiden'\. It has: shown"):
            probe(runner, server, "hiden")
    with ScriptedEndpoint(flavour="llama") as server, pytest.raises(InputError, match="no model 'any'"):
        probe(runner, server, "any")


@pytest.mark.parametrize(
    ("asked", "answered", "root", "is_same"),
    [
        ("B", "A", "/models/one", True),
        ("gpt-4o", "gpt-4o-2024-08-06", None, True),
        ("qwen3", "qwen3-coder", None, False),
    ],
)
def test_an_answer_under_another_listed_name(runner, asked, answered, root, is_same):
    with answering_as(ScriptedEndpoint([asked], flavour="openai"), answered) as server:
        listing(server, {"data": [{"id": name, "root": root} for name in (asked, answered)]})
        if is_same:
            assert probe(runner, server, asked).served == answered
        else:
            with pytest.raises(OutageError, match="answered with 'qwen3-coder'"):
                probe(runner, server, asked)


@pytest.mark.parametrize(
    ("say", "reasons"),
    [
        (Say("Ready", THOUGHT), True),
        (Say(f"<think>{THOUGHT}</think>Ready"), True),
        (Say(f"{THOUGHT}</think>Ready"), True),
        (Say("<think>\n\n</think>Ready"), False),
        (Say(THOUGHT), False),
    ],
)
def test_the_warm_up_finds_whether_a_model_reasons(runner, say, reasons):
    with ScriptedEndpoint(limits=True).script(say) as server:
        result = probe(runner, server)
    assert result.endpoint.dialect.reasons is reasons
    assert ["8,192 tokens" in note for note in result.notes] == [True] * reasons
    assert result.endpoint.for_other_model().dialect == Dialect(litellm=True)


def test_a_limit_below_the_thinking_budget_is_raised_and_not_renamed(runner):
    refusal = Say(status=400, body={"error": "`max_tokens` must be greater than `thinking.budget_tokens`."})
    with ScriptedEndpoint() as server:
        server.script(lambda request: refusal if request.json["max_tokens"] <= 1024 else Say("Ready", THOUGHT))
        assert probe(runner, server).endpoint.dialect.refused == set()
        with pytest.raises(InputError, match="Raise fleet_reasoning_tokens"):
            probe(runner, server, reasoning_tokens=500)
