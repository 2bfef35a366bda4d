import base64
import hashlib
import time
from email.utils import formatdate

import pytest

from agent_runner.context import Context, retry_after

CHAT = {"route": "chat/completions", "json": {"model": "m"}}
KEY = "sk-planted-0123456789"


@pytest.fixture
def ask(server, tmp_path):
    def ask(*plays, job=CHAT, timeout=5, max_retries=0, probe=None):
        server.plays = list(plays) or server.plays
        endpoint = {"url": server.url, "authorization": f"Bearer {KEY}"}
        batch = {"timeout": timeout, "max_retries": max_retries, "secrets": [KEY], "endpoint": endpoint, "probe": probe}
        ask.context = Context(str(tmp_path), batch)
        return ask.context.request(job)

    return ask


def kind(record):
    return record.get("fault", {}).get("kind")


def test_one_connection_serves_many_requests(ask, server):
    ask()
    records = [ask.context.request(CHAT) for _ in range(3)]
    assert [kind(record) for record in records] == [None] * 3
    assert len({client for *_, client in server.seen}) == 1


def test_the_first_token_is_not_the_role_chunk(ask):
    def play(handler):
        handler.begin_stream()
        handler.event(role="assistant", content="")
        time.sleep(0.15)
        handler.event(content="Par")
        handler.event("stop", content="is")

    record = ask(play)
    assert 0.15 <= record["ttft_s"] <= record["last_token_s"] <= record["wall_s"]
    assert record["body"]["choices"][0]["message"]["content"] == "Paris"


def trickle(handler):
    handler.begin_stream()
    for _ in range(100):
        handler.event(content="on ")
        time.sleep(0.02)


def stall(handler):
    handler.begin_stream()
    handler.event(content="on ")
    time.sleep(2)


def slow_headers(handler):
    for byte in b"HTTP/1.1 200 OK\r\nX: " + b"y" * 80:
        handler.wfile.write(bytes([byte]))
        time.sleep(0.02)


@pytest.mark.parametrize("play, expected", [(trickle, "deadline"), (stall, "silence"), (slow_headers, "silence")])
def test_a_timeout_ends_every_kind_of_wait(ask, play, expected):
    assert kind(ask(play, timeout=0.6)) == expected


def cut_stream(handler):
    handler.begin_stream()
    handler.event(content="Paris")


def error_then_done(handler):
    cut_stream(handler)
    handler.wfile.write(b'data: {"error": {"message": "engine died"}}\n\ndata: [DONE]\n\n')


def short_body(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{}")
    handler.close_connection = True


def failing(status, message):
    return lambda handler: handler.whole({"error": {"message": message}}, status)


@pytest.mark.parametrize(
    "play, expected, tries",
    [
        (cut_stream, "cut", 2),
        (short_body, "cut", 2),
        (error_then_done, "stream_error", 2),
        (lambda h: h.whole(b"<html>"), "garbage", 2),
        (lambda h: h.whole({"choices": []}), "garbage", 2),
        (lambda h: h.whole(b"x" * 3_000_000), "too_large", 1),
        (lambda h: h.answer(x_litellm_attempted_fallbacks=1), "other_model", 2),
        (lambda h: h.answer(x_litellm_cache_key="k"), "cached", 2),
        (lambda h: h.whole(b"", 307, Location="/elsewhere"), "redirect", 1),
        (failing(500, "Connection error."), "server_error", 2),
        (failing(429, "slow down"), "rate_limit", 2),
        (failing(401, "no"), "auth", 1),
        (failing(400, "litellm.ContextWindowExceededError: too long"), "context_overflow", 1),
        (failing(500, "The model is repeating the same chunk"), "loop", 1),
        (failing(500, "image input is not supported"), "unsupported", 1),
    ],
)
def test_each_fault_is_named_and_retried_only_if_that_can_help(ask, server, play, expected, tries):
    record = ask(play, max_retries=1)
    assert (kind(record), record["retries"], len(server.seen)) == (expected, tries - 1, tries)


def test_an_answer_under_another_name_is_an_error(ask):
    assert kind(ask(job={**CHAT, "models": ["m"]})) is None
    assert kind(ask(job={**CHAT, "models": ["asked"]})) == "other_model"


def test_a_retry_waits_as_asked_and_only_the_last_try_is_timed(ask):
    started = time.time()
    record = ask(lambda h: h.whole({}, 429, **{"Retry-After": "0.5"}), lambda h: h.answer(), max_retries=1)
    assert (kind(record), record["retries"]) == (None, 1)
    assert record["started"] >= started + 0.499


def test_the_pause_may_be_renamed_a_date_or_nonsense():
    assert retry_after({"llm_provider-retry-after": "2"}) == 2
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert retry_after({"retry-after": "soon"}) == retry_after({"retry-after": "-5"}) == 0


def test_an_address_from_a_reply_never_gets_the_key(ask, server, tmp_path):
    record = ask(lambda h: h.whole(b"PNG " + KEY.encode()), job={"url": server.url + "/a.png?x=1", "save": True})
    path, headers, *_ = server.seen[0]
    assert path == "/v1/a.png?x=1" and "Authorization" not in headers
    saved = (tmp_path / record["artifact"]["sha256"]).read_bytes()
    assert saved == b"PNG " + b"*" * len(KEY)
    assert hashlib.sha256(saved).hexdigest() == record["artifact"]["sha256"]


@pytest.mark.parametrize("size", [0, 1, 196_608, 400_001])
def test_files_are_spliced_into_a_body(ask, server, tmp_path, size):
    content = bytes(n % 251 for n in range(size))
    (tmp_path / "f").write_bytes(content)
    ask(job={"route": "x", "type": "t", "parts": ["é", {"file": "f", "base64": True}, "|", {"file": "f"}]})
    assert server.seen[0][2] == "é".encode() + base64.b64encode(content) + b"|" + content


def test_a_connection_that_the_server_has_closed_costs_no_retry(ask, server):
    def answer_and_close(handler):
        handler.answer()
        handler.close_connection = True

    ask(answer_and_close)
    records = [ask.context.request(CHAT) for _ in range(20)]
    assert {(kind(record), record["retries"]) for record in records} == {(None, 0)} and len(server.seen) == 21


def test_a_model_that_is_loading_is_waited_for_but_not_for_ever(ask):
    loading = failing(503, "Loading model")
    record = ask(loading, loading, lambda h: h.answer())
    assert (kind(record), record["retries"]) == (None, 0)
    assert kind(ask(loading, timeout=0.3)) == "loading"


@pytest.mark.parametrize(
    "route, body",
    [
        ("audio/speech", b""),
        ("images/generations", b""),
        ("images/generations", {"data": []}),
        ("images/generations", {"data": [{"b64_json": "", "url": None}]}),
    ],
)
def test_an_empty_saved_body_is_an_outage(ask, route, body):
    assert kind(ask(lambda h: h.whole(body), job={"route": route, "json": {}, "save": True})) == "garbage"


@pytest.mark.parametrize("repeats, expected", [(31, "loop"), (3, "cut")])
def test_a_stream_that_ollama_ends_for_repeating_is_a_loop(ask, repeats, expected):
    def play(handler):
        handler.begin_stream()
        for text in ["So", *[" no"] * repeats]:
            handler.event(content=text)

    assert kind(ask(play)) == expected


@pytest.mark.parametrize("is_probe_answered, expected", [(True, "refused"), (False, "rejected")])
def test_a_refusal_is_final_only_if_the_endpoint_answers_otherwise(ask, is_probe_answered, expected):
    def play(handler):
        handler.answer() if is_probe_answered and b"probe" in handler.body else failing(400, "No.")(handler)

    assert kind(ask(play, probe={**CHAT, "json": {"probe": 1}})) == expected


def test_a_refusal_that_does_not_repeat_is_forgotten(ask):
    assert kind(ask(failing(400, "No."), lambda h: h.answer(), probe=dict(CHAT))) is None


def test_a_pause_until_a_date_goes_by_the_server_s_clock():
    assert retry_after({"retry-after": formatdate(9060, usegmt=True), "date": formatdate(9000, usegmt=True)}) == 60
