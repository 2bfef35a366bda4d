"""Queues and slow models, with the default times scaled down."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_runner import context, deadline
from agent_runner.context import Context


@pytest.fixture
def ask(server, tmp_path, monkeypatch):
    """Sends `requests` at once from each of `agents`, and gives their faults' kinds."""

    def ask(play, wait_s, agents=1, requests=1, timeout=None, **fields):
        monkeypatch.setattr(context, "WAIT_S", wait_s)
        server.plays = [play]
        batch = {"timeout": timeout, "max_retries": 0, "secrets": [], "endpoint": {"url": server.url}}
        contexts = [Context(str(tmp_path), batch) for _ in range(agents)] * requests
        with ThreadPoolExecutor(len(contexts)) as pool:
            sent = []
            for one in contexts:
                sent.append(pool.submit(one.request, {"route": "chat/completions", "json": fields}))
                time.sleep(0.03)
            return [future.result().get("fault", {}).get("kind") for future in sent]

    return ask


def one_slot(answer_s):
    slot = threading.Semaphore()

    def play(handler):
        handler.begin_stream()
        handler.event(role="assistant")
        with slot:
            for n in range(4):
                time.sleep(answer_s / 4)
                handler.event(content=str(n))
            handler.event("stop")

    return play


def test_five_agents_on_one_slot_all_pass_by_default(ask):
    assert ask(one_slot(28 / 200), deadline.WAIT_S / 200, agents=5) == [None] * 5


def test_a_timeout_counts_from_the_first_token(ask):
    """The second agent waits 0.7 s and answers for 0.6 s. The third gives up waiting, which is an outage."""
    assert ask(one_slot(0.7), 600, agents=3, timeout=1.2) == [None, None, "silence"]


def test_a_request_waits_for_as_long_as_those_ahead_of_it_make_progress(ask):
    assert ask(one_slot(0.2), 0.5, requests=6) == [None] * 6


def speaking(words, pause):
    def play(handler):
        handler.begin_stream()
        for word in words:
            handler.event(content=word)
            time.sleep(pause)
        handler.event("stop")

    return play


def test_no_default_stops_a_model_that_is_within_its_limit(ask, monkeypatch):
    monkeypatch.setattr(deadline, "REPEATING_S", 0.1)
    monkeypatch.setattr(deadline, "UNLIMITED_ANSWER_S", 0.1)
    assert ask(speaking(["again " * 50] * 40, 0.02), 0.4, max_tokens=4000, stream=True) == [None]


def test_an_unstreamed_reply_gets_time_for_each_token(ask):
    def play(handler):
        time.sleep(0.5)
        handler.answer()

    assert (ask(play, 0.1, max_tokens=16), ask(play, 0.1)) == ([None], ["silence"])


@pytest.mark.parametrize(
    "words, fields, kind",
    [
        (["and so "] * 9000, {}, "loop"),
        ([f"{n} " for n in range(9000)], {}, "silence"),
        ([f"{n} " for n in range(9000)], {"max_tokens": 1}, "loop"),
    ],
)
def test_an_endless_reply_ends(ask, monkeypatch, words, fields, kind):
    monkeypatch.setattr(deadline, "REPEATING_S", 0.01)
    monkeypatch.setattr(deadline, "UNLIMITED_ANSWER_S", 0.2 if kind == "silence" else 60)
    assert ask(speaking(words, 0.0002), 5, **fields) == [kind]
