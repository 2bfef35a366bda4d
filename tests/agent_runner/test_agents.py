"""The calls that a task's agents make: the shell agent's, and a command's through the relay."""

import json
import socket
import time
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

from agent_runner.context import Context
from agent_runner.jobs.model_relay import Relay, outage_in
from agent_runner.jobs.shell_agent import run_shell_agent

CALL = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": '{"command": "true"}'}}
SIGNED = {
    "role": "assistant",
    "content": "",
    "reasoning_content": "Hm",
    "thinking_blocks": [{"type": "thinking", "thinking": "Hm", "signature": "A"}],
    "tool_calls": [{**CALL, "extra_content": {"google": {"thought_signature": "G"}}}],
}


def context_for(url, folder):
    fields = {"fields": {"disable_fallbacks": True}, "chat_fields": {"cache_prompt": False}}
    endpoint = {"url": url, "models": ["m"], **fields}
    return Context(str(folder), {"timeout": None, "max_retries": 0, "secrets": [], "endpoint": endpoint})


def sent(server):
    return json.loads(server.seen[-1][2])


def saying(message, model="m", delay=0):
    def play(handler):
        time.sleep(delay)
        handler.whole({"model": model, "choices": [{"message": message}]})

    return play


@pytest.fixture
def shell(server, tmp_path):
    def shell(*plays, timeout=60):
        server.plays = list(plays)
        request = {"route": "chat/completions", "json": {"messages": [{"role": "user", "content": "Go"}]}}
        action = {"request": request, "timeout": timeout, "max_steps": 9, "max_tokens": 10**6}
        processes = SimpleNamespace(run=lambda *_, **__: (0, b"", b""))
        return run_shell_agent(action, processes, context_for(server.url, tmp_path))["ending"]

    return shell


def test_the_assistant_s_message_goes_back_whole(shell, server):
    assert shell(saying(SIGNED), saying({"content": "Done"})) is None
    assert sent(server)["messages"][1] == SIGNED


def test_a_server_that_refuses_its_own_fields_gets_plain_messages(shell, server):
    assert (
        shell(saying(SIGNED), lambda h: h.whole({"error": "unknown field"}, 400), saying({"content": "Done"})) is None
    )
    assert sent(server)["messages"][1] == {"role": "assistant", "content": "", "tool_calls": [CALL]}


def test_waiting_is_not_the_shell_agent_s_time(shell):
    assert shell(saying(SIGNED, delay=0.4), saying({"content": "Done"}, delay=0.4), timeout=0.3) is None


def test_another_model_s_answer_ends_the_shell_agent_with_an_outage(shell):
    assert shell(saying(SIGNED, model="other"))["kind"] == "other_model"


@pytest.fixture
def relay(server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = Relay(listener, context_for(server.url.replace("/v1", "/base"), tmp_path))
        yield relay
        relay.close()


def post(relay, route="chat/completions", **body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"{relay.url}/v1/{route}", json.dumps({"model": "m", **body}).encode()) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_a_command_s_call_gets_the_same_cache_control(relay, server):
    assert post(relay, api_base="http://other.example")[0] == 200
    assert sent(server) == {"model": "m", "disable_fallbacks": True, "cache_prompt": False}


def test_messages_are_below_v1(relay, server):
    post(relay, "messages")
    post(relay)
    assert [path for path, *_ in server.seen] == ["/base/v1/messages", "/base/chat/completions"]


def test_any_answer_from_another_model_spoils_a_trial(relay, server):
    server.plays = [saying(SIGNED, model="other"), saying(SIGNED)]
    assert [post(relay)[0], post(relay)[0]] == [502, 200]
    assert outage_in(relay.turns, 0)["kind"] == "other_model"


def test_a_command_may_choose_another_model_itself(relay, server):
    server.plays = [saying(SIGNED, model="helper-2024")]
    assert (post(relay, model="helper")[0], outage_in(relay.turns, 0)) == (200, None)


def test_a_stream_is_passed_on_and_only_the_wait_before_it_stops_the_clock(relay, server):
    def play(handler):
        time.sleep(0.2)
        handler.begin_stream()
        handler.event(content="Par")
        time.sleep(0.6)
        handler.event("stop", content="is")
        handler.wfile.write(b'data: {"choices": [], "usage": {"completion_tokens": 2}}\n\ndata: [DONE]\n\n')

    server.plays = [play]
    _, text = post(relay, stream=True)
    assert '"Par"' in text and '"is"' in text and text.endswith("[DONE]\n\n") and "usage" not in text
    assert relay.turns[0]["body"]["usage"] == {"completion_tokens": 2} and 0.2 <= relay.waited_s() < 0.8


def test_giving_up_on_a_call_that_is_still_waiting_is_an_outage():
    assert outage_in([{"is_unanswered": True}], 1)["kind"] == "silence"
    assert outage_in([{"is_unanswered": True}], 0) is None
