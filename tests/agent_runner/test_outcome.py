import pytest

from agent_runner.http.outcome import classify
from agent_runner.protocol import is_outage

PAGE = {"status": 200, "headers": {"content-type": "text/html"}, "body": "<html>Bad Gateway"}


@pytest.mark.parametrize("route", ["chat/completions", "embeddings", "audio/transcriptions", "images/generations"])
def test_a_web_page_is_an_outage_on_every_route(route):
    assert classify(PAGE, {"route": route}).kind == "garbage"


def test_json_that_is_labelled_as_a_page_is_valid():
    assert classify({**PAGE, "body": {"data": []}}, {"route": "embeddings"}) is None


@pytest.mark.parametrize(
    "status, error, kind",
    [
        (400, "the prompt is longer than the context length currently available to the model", "context_overflow"),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", "context_overflow"),
        (400, "The number of tokens to keep from the prompt is greater than the context length.", "context_overflow"),
        (500, "input (9 tokens) is larger than the max context size", "context_overflow"),
        (413, "Request Entity Too Large", "context_overflow"),
        (500, "error parsing tool call: raw='{', err=unexpected end of JSON input", "bad_tool_call"),
        (400, {"message": "Failed to call a function.", "code": "tool_use_failed"}, "bad_tool_call"),
        (400, {"message": "The prompt was filtered.", "code": "content_filter"}, "content_filter"),
        (400, "litellm.ContentPolicyViolationError: blocked", "content_filter"),
        (422, {"message": "Budget has been exceeded! Current cost: 2", "type": "budget_exceeded"}, "quota"),
        (503, "Loading model", "loading"),
        (503, "Service Unavailable", "server_error"),
        (429, "the prompt is too long for your tokens a minute", "rate_limit"),
        (429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000.", "context_overflow"),
        (429, "Request too large for m on tokens per min (TPM): Limit 0, Requested 50.", "rate_limit"),
        (429, "Rate limit reached for m: Limit 30000, Used 29000, Requested 5000.", "rate_limit"),
        (403, 'm requires moderation. Your input was flagged for "harassment"', "content_filter"),
    ],
)
def test_an_error_is_named_by_its_text(status, error, kind):
    for body in ({"error": error}, [{"error": error}]):
        assert classify({"status": status, "headers": {}, "body": body}, {}).kind == kind


@pytest.mark.parametrize(
    "ending",
    [
        {"finish_reason": "abort"},
        {"finish_reason": "network_error"},
        {"finish_reason": "cancelled"},
        {"finish_reason": "error", "native_finish_reason": "MAX_TOKENS"},
        {"finish_reason": "insufficient_system_resource"},
        {"finish_reason": "stop", "error": {"message": "Provider disconnected"}},
        {"finish_reason": "stop", "provider_specific_fields": {"native_finish_reason": "abort"}},
    ],
)
def test_a_failure_inside_a_choice_is_an_outage(ending):
    record = {"status": 200, "headers": {}, "body": {"choices": [{"message": {"content": "The ans"}, **ending}]}}
    assert classify(record, {"route": "chat/completions"}).kind == "stream_error"


def test_only_code_fails_by_printing_too_much():
    assert (is_outage("too_large", 200), is_outage("too_large", None)) == (True, False)
