"""Replies recorded from LiteLLM 1.108.22 and llama-server, played to the runner's request code."""

import json
import re
from pathlib import Path

import pytest

from agent_runner.context import Context, retry_after

CAPTURES = Path(__file__).with_name("captures")
FAULTS = {
    "litellm-chat-cache-hit": "cached",
    "litellm-chat-stream-cache-hit": "cached",
    "litellm-transcription-cache-hit": "cached",
    "litellm-fallback": "other_model",
    "litellm-fallback-stream": "other_model",
    "llamacpp-unknown-model-answers-anyway": "other_model",
    "litellm-error-context-overflow": "context_overflow",
    "llamacpp-error-context-overflow": "context_overflow",
    "litellm-error-429": "rate_limit",
    "litellm-error-bad-key": "auth",
    "litellm-error-double-v1": "rejected",
    "litellm-error-speech-no-voice": "rejected",
    "litellm-error-temperature-refused": "rejected",
    "litellm-error-unknown-model": "rejected",
    "litellm-image-response-format": "rejected",
    "litellm-error-image-to-text-model": "unsupported",
    "llamacpp-error-embedding-too-long": "context_overflow",
    "litellm-content-list": "server_error",
    "litellm-error-no-key": "server_error",
    "litellm-error-upstream-down": "server_error",
    "litellm-error-upstream-down-stream": "server_error",
    "litellm-fallback-disabled": "server_error",
    "litellm-stream-upstream-error-event": "stream_error",
    "litellm-stream-upstream-killed": "stream_error",
}


@pytest.fixture
def replay(server, tmp_path):
    def replay(name):
        request, _, reply = (CAPTURES / f"{name}.txt").read_text("utf-8").partition("\nHTTP/1.1 ")
        head, _, body = reply.partition("\n\n")
        # A capture holds the body without its framing, and sometimes shortened.
        lines = [line for line in head.splitlines() if not re.match("(?i)content-length|transfer-encoding", line)]

        def play(handler):
            handler.wfile.write(("HTTP/1.1 " + "\r\n".join([*lines, "Connection: close", "", body])).encode())
            handler.close_connection = True

        server.plays = [play]
        route, model = re.search(r"> POST /v1/(\S+)\n.*?model\W+([\w-]+)", request).groups()
        batch = {"timeout": 5, "max_retries": 0, "secrets": [], "endpoint": {"url": server.url}}
        return Context(str(tmp_path), batch).request({"route": route, "json": {}, "models": [model]})

    return replay


@pytest.mark.parametrize("name", sorted({*FAULTS, *(path.stem for path in CAPTURES.iterdir())}))
def test_outcome(replay, name):
    assert replay(name).get("fault", {}).get("kind") == FAULTS.get(name)


def message(record):
    return record["body"]["choices"][0]["message"]


@pytest.mark.parametrize("name", ["litellm-tool-call", "llamacpp-tool-call"])
def test_streamed_calls_equal_whole_ones(replay, name):
    whole, streamed = (
        [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in message(one)["tool_calls"]]
        for one in (replay(name), replay(f"{name}-stream"))
    )
    assert whole and streamed == whole


def test_a_stream_keeps_its_text_and_usage(replay):
    record = replay("litellm-chat-stream-cache-hit")
    assert message(record)["content"] == "The capital of Italy is Rome."
    assert record["body"]["usage"]["completion_tokens"] == 8


def test_a_rate_limit_gives_its_pause_and_cause(replay):
    record = replay("litellm-error-429")
    assert retry_after(record["headers"]) == 2
    assert record["fault"]["message"].endswith("Rate limit reached")
