"""The allowance for reasoning, and parameters that a server refuses."""

import json

import pytest

from agent_runner.context import Context


@pytest.fixture
def ask(server, tmp_path):
    def ask(play, route="chat/completions", fields=None, probe=None, **endpoint):
        server.plays = [lambda handler: play(handler, json.loads(handler.body))]
        endpoint = {"url": server.url, "models": ["m"], "reasoning_tokens": 8192, **endpoint}
        batch = {"timeout": 5, "max_retries": 0, "secrets": [], "endpoint": endpoint, "probe": probe}
        context = Context(str(tmp_path), batch)
        record = context.request({"route": route, "json": fields or {"max_tokens": 16}})
        ask.limits = [json.loads(body).get("max_tokens") for _, _, body, _ in server.seen]
        return record

    return ask


def model(thinks=0, says=1, is_hidden=False, most=10**6, refusal="", cut="length"):
    """A word is a token. The server refuses a limit above `most`, which is also its default."""

    def play(handler, body):
        limit = body.get("max_tokens", most)
        if limit > most:
            return handler.whole({"error": {"message": refusal}}, 400)
        thought, said = min(thinks, limit), min(says, max(limit - thinks, 0))
        message = {"content": "a " * said, "reasoning_content": None if is_hidden else "hm " * thought}
        choice = {"message": message, "finish_reason": cut if thinks + says > limit else "stop"}
        return handler.whole({"choices": [choice], "usage": {"completion_tokens": thought + said}})

    return play


def ending(record):
    return record["fault"]["kind"] if "fault" in record else record["body"]["choices"][0]["finish_reason"]


@pytest.mark.parametrize(
    "play, reasons, limits, expected",
    [
        (model(thinks=2000), True, [8208], "stop"),
        (model(thinks=2000), False, [16, 8208], "stop"),
        (model(thinks=2000, is_hidden=True), False, [16, 8208], "stop"),
        (model(thinks=2000, cut="model_length"), False, [16, 8208], "stop"),
        (model(thinks=9000, cut="MAX_TOKENS"), False, [16, 8208], "length"),
        (model(thinks=9000), False, [16, 8208], "length"),
        (model(says=17), False, [16], "length"),
        (model(says=17), True, [8208], "length"),
        (model(thinks=50, says=17), True, [8208], "length"),
        (model(thinks=50, says=16), True, [8208], "stop"),
    ],
)
def test_the_limit_is_for_the_answer_and_reasoning_comes_on_top(ask, play, reasons, limits, expected):
    record = ask(play, reasons=reasons)
    assert (ask.limits, ending(record), record["retries"]) == (limits, expected, 0)
    assert record.get("reasoning_allowance") == (8192 if limits[-1] > 16 else None)


def test_hidden_reasoning_that_leaves_room_for_half_an_answer_is_noticed(ask):
    assert ending(ask(model(thinks=95, says=10, is_hidden=True), fields={"max_tokens": 100})) == "stop"


def test_an_allowance_of_nothing_changes_nothing(ask):
    assert (ending(ask(model(thinks=20), reasoning_tokens=0, reasons=True)), ask.limits) == ("length", [16])


@pytest.mark.parametrize(
    "refusal", ["This model's maximum context length is 4000 tokens.", "max_tokens is too large", "No."]
)
@pytest.mark.parametrize("thinks", [300, 3500])
def test_a_small_context_gives_what_room_it_has(ask, refusal, thinks):
    assert ending(ask(model(thinks, most=4000, refusal=refusal), reasons=True)) == "stop"


def test_a_prompt_that_never_fits_is_an_overflow(ask):
    assert ending(ask(model(most=1, refusal="maximum context length"), reasons=True)) == "context_overflow"


@pytest.mark.parametrize("needed, expected", [(100, "stop"), (9000, "truncated")])
def test_an_error_in_place_of_a_cut_off_answer(ask, needed, expected):
    def play(handler, body):
        error = {"error": "Could not finish the message because max_tokens or model output limit was reached."}
        handler.answer() if body["max_tokens"] >= needed else handler.whole(error, 400)

    assert ending(ask(play)) == expected


def test_a_tool_call_that_is_cut_off_is_not_taken_for_reasoning(ask):
    def play(handler, body):
        calls = [{"function": {"name": "f", "arguments": "{}"}}] if body["max_tokens"] > 16 else None
        handler.whole({"choices": [{"message": {"tool_calls": calls}, "finish_reason": "stop" if calls else "length"}]})

    assert ending(ask(play)) == "length"


@pytest.mark.parametrize("route, name", [("chat/completions", "cache_prompt"), ("images/generations", "seed")])
def test_a_refused_parameter_is_left_out_and_recorded(ask, route, name):
    def play(handler, body):
        handler.whole({"error": f"Unknown parameter: '{name}'"}, 400) if name in body else handler.answer()

    record = ask(play, route, {name: 0})
    assert (record["status"], record["dropped"], record["retries"]) == (200, [name], 0)


@pytest.mark.parametrize(
    "status, message, probe_status, probe_model, expected",
    [
        (403, "Blocked by the firewall", 200, "m", "refused"),
        (403, "Forbidden", 403, "m", "auth"),
        (403, "This key may not use m", 200, "other", "auth"),
        (401, "Unauthorized", 200, "m", "auth"),
        (500, "Jinja Exception: Conversation roles must alternate", 200, "m", "refused"),
        (500, "Jinja Exception: Conversation roles must alternate", 500, "m", "rejected"),
        (500, "image: unknown format", 200, "m", "refused"),
        (500, "Internal Server Error", 200, "m", "server_error"),
        (429, "Slow down", 200, "m", "rate_limit"),
    ],
)
def test_only_a_refusal_of_the_input_becomes_a_verdict(ask, status, message, probe_status, probe_model, expected):
    def play(handler, body):
        given = probe_status if "is_probe" in body else status
        handler.answer() if given == 200 else handler.whole({"error": message}, given)

    probe = {"route": "chat/completions", "json": {"model": probe_model, "is_probe": True}}
    assert ending(ask(play, fields={"model": "m"}, probe=probe)) == expected
