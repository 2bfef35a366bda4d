import json

import pytest

from agent_runner.http.body import build_body
from agent_runner.secrets import Secrets
from fleet.errors import InputError
from fleet.wire.chat import split_reasoning
from fleet.wire.endpoint import parse_endpoint
from fleet.wire.jobs import JobWriter
from fleet.wire.reply import Reply
from fleet.wire.requests import CHAT, HttpRequest, Media
from fleet.wire.telemetry import telemetry

KEY = "sk-planted-0123456789"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("http://a.example:4000", "http://a.example:4000/v1"),
        (" http://a.example/v1/ ", "http://a.example/v1"),
        ("https://a.example/api/v1", "https://a.example/api/v1"),
        ("http://a.example/v1/chat/completions", "http://a.example/v1"),
        ("http://[::1]:8000", "http://[::1]:8000/v1"),
        ("http://me:pass%40word@a.example/v1?key=abcdef", "http://a.example/v1"),
    ],
)
def test_a_base_url_is_kept_and_never_doubled(typed, url):
    assert parse_endpoint(typed).url == url


def test_credentials_in_a_url_are_secrets():
    endpoint = parse_endpoint("http://me:pass%40word@a.example/v1?key=abcdef&api-version=2024-02-01")
    assert {"pass@word", "abcdef"} <= set(endpoint.secrets) and "2024-02-01" not in endpoint.secrets
    assert "pass" not in repr(endpoint) and "abcdef" not in repr(endpoint)


@pytest.mark.parametrize(
    "typed", ["a.example:4000", "ftp://a.example", "http://u:hidden@a.example:x", "http://a b", "http://"]
)
def test_a_bad_url_is_refused_without_being_repeated(typed):
    with pytest.raises(InputError) as raised:
        parse_endpoint(typed)
    assert "hidden" not in str(raised.value)


def test_a_key_cannot_add_a_header():
    with pytest.raises(InputError, match="line break"):
        parse_endpoint("http://a.example", "sk-1\r\nX-Other: 1")


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("<think>Lyon?</think>\n\nParis", "Paris"),
        ("<think>a</think><think>b</think>Paris", "Paris"),
        ("<think>Paris, but", ""),
        (
            "<|channel|>analysis<|message|>Lyon?<|end|><|start|>assistant<|channel|>final<|message|>Paris<|return|>",
            "Paris",
        ),
        ("<|channel|>analysis<|message|>Paris, but", ""),
        ("Lyon? No.</think>Paris", "Paris"),
        ("Write <think>x</think> to think.", "Write <think>x</think> to think."),
    ],
)
def test_reasoning_is_not_the_answer(content, answer):
    assert split_reasoning(content)[0] == answer


def test_rates_follow_from_tokens_and_times():
    usage = {"prompt_tokens": 7, "completion_tokens": 11}
    figures = telemetry([Reply(body={"usage": usage}, wall_s=2, ttft_s=1, last_token_s=1.5)])
    assert (figures["tps"], figures["decode_tps"], figures["total_tokens"]) == (5.5, 20, 18)


@pytest.mark.parametrize(
    "usage", [None, "x", {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, "cost": 0}]
)
def test_what_is_unknown_is_not_zero(usage):
    figures = telemetry([Reply(body={"usage": usage}, wall_s=2)])
    assert [figures.get(name) for name in ("prompt_tokens", "total_tokens", "tps", "cost_usd")] == [None] * 4


@pytest.mark.parametrize(("message", "rate"), [({"content": "4"}, 20), ({"content": "4", "reasoning": "Hm"}, 2020)])
def test_reasoning_that_is_not_sent_is_not_in_the_decoding_rate(message, rate):
    usage = {"completion_tokens": 1011, "completion_tokens_details": {"reasoning_tokens": 1000}}
    reply = Reply(body={"usage": usage, "choices": [{"message": message}]}, wall_s=2, ttft_s=1, last_token_s=1.5)
    assert telemetry([reply])["decode_tps"] == rate


@pytest.mark.parametrize(
    ("suite", "masked"),
    [("Capital of Peru?", "[redacted]"), ('"forbidden_contains": ["sk-"]', "sk-[redacted]"), (KEY.upper(), KEY)],
)
def test_what_a_suite_spells_out_of_a_key_stays_in_answers(suite, masked):
    endpoint = parse_endpoint("http://a.example", KEY).with_public_text([suite])
    assert Secrets(endpoint.secrets, endpoint.public).in_answer(KEY) == masked


def test_a_job_s_body_is_the_whole_request(tmp_path):
    (tmp_path / "a.png").write_bytes(b"PNG")
    fields = {"messages": [Media(tmp_path / "a.png", "image/png")], "max_tokens": 5}
    writer = JobWriter(stream=False)
    job = writer.http("k", HttpRequest(CHAT, fields), parse_endpoint("http://a.example"), "m")
    for name, path in writer.files.items():
        path.rename(tmp_path / name)
    body, headers = build_body(job, str(tmp_path))
    sent = b"".join(body)
    assert json.loads(sent) == {
        "messages": ["data:image/png;base64,UE5H"],
        "max_tokens": 5,
        "model": "m",
        "stream": False,
    }
    assert headers["Content-Length"] == str(len(sent))
