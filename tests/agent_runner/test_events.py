import json
import random

import pytest

from agent_runner.http.sse import Stream
from agent_runner.secrets import Secrets


def cut(data, rng):
    points = sorted(rng.sample(range(1, len(data)), min(len(data) - 1, rng.randint(0, 12))))
    return [data[a:b] for a, b in zip([0, *points], [*points, len(data)])]


@pytest.mark.parametrize("seed", range(40))
def test_a_stream_folds_alike_however_it_is_cut(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices('aé漢😀\n"\\ \u2028', k=30))
    arguments = [json.dumps({"n": n, "text": text}) for n in range(2)]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in cut(text, rng))]
    for n, whole in enumerate(arguments):
        deltas.append({"tool_calls": [{"index": n, "id": f"c{n}", "function": {"name": "f", "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": n, "function": {"arguments": piece}}]} for piece in cut(whole, rng)]
    events = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [], "usage": {"total_tokens": 3}}]
    end = rng.choice(["\n\n", "\r\n\r\n"])
    wire = (
        f": ping{end}"
        + "".join(f"data: {json.dumps(e, ensure_ascii=False)}{end}" for e in events)
        + f"data: [DONE]{end}"
    )
    stream = Stream()
    for piece in cut(wire.encode(), rng):
        stream.feed(piece, 1.0)
    message = stream.document()["choices"][0]["message"]
    assert stream.done and message["content"] == text
    assert [call["function"]["arguments"] for call in message["tool_calls"]] == arguments
    assert stream.document()["usage"] == {"total_tokens": 3}


@pytest.mark.parametrize("data", [b"nonsense", b"[1]", b'{"choices": [{"delta": {"content": 5}}]}'])
def test_a_senseless_event_is_refused(data):
    with pytest.raises(ValueError, match="unreadable"):
        Stream().feed(b"data: " + data + b"\n\n", 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_key_is_masked_wherever_the_pieces_are_cut(seed):
    mask = Secrets(["sk-12345678"]).for_bytes("model")
    pieces = cut(b"a sk-12345678 b sk-12345678", random.Random(seed))
    assert b"".join(map(mask.feed, [*pieces, b""])) == b"a *********** b ***********"


@pytest.mark.parametrize(
    ("source", "stored"), [("model", b"granted-4471 sunshine"), ("command", b"************ sunshine")]
)
def test_a_file_is_masked_as_other_text_from_its_source_is(source, stored):
    mask = Secrets(["granted-4471", "sunshine"]).for_bytes(source)
    assert mask.feed(b"granted-4471 sunshine") + mask.feed(b"") == stored


def fold(*events):
    stream = Stream()
    for event in events:
        stream.feed(b"data: " + json.dumps(event).encode() + b"\n\n", 1.0)
    return stream


def message_of(*deltas):
    return fold(*({"choices": [{"delta": delta}]} for delta in deltas)).document()["choices"][0]["message"]


def call(arguments, name="f", **more):
    return {"tool_calls": [{**more, "function": {"name": name, "arguments": arguments}}]}


@pytest.mark.parametrize(
    "deltas, expected",
    [
        ([call('{"a": 1}', index=0, id="x"), call('{"a": 2}', index=0, id="y")], ['{"a": 1}', '{"a": 2}']),
        ([call('{"a": 1}', id=""), call('{"a": 2}', id="")], ['{"a": 1}', '{"a": 2}']),
        ([call('{"a": ', index=0), call("{}}", index=0)], ['{"a": {}}']),
        ([call("{", id="x"), call("[", id="y"), call("}", None, id="x"), call("]", None, id="y")], ["{}", "[]"]),
    ],
)
def test_parallel_calls_are_told_apart(deltas, expected):
    assert [one["function"]["arguments"] for one in message_of(*deltas)["tool_calls"]] == expected


def test_what_a_server_wants_back_survives_folding():
    signature = {"google": {"thought_signature": "G"}}
    message = message_of(
        {"thinking_blocks": [{"type": "thinking", "thinking": "One "}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "two"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "A"}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Three", "signature": "B"}]},
        call("{}", index=0, id="x", extra_content=signature),
    )
    blocks = [(block["thinking"], block["signature"]) for block in message["thinking_blocks"]]
    assert (blocks, message["tool_calls"][0]["extra_content"]) == ([("One two", "A"), ("Three", "B")], signature)


def test_thinking_parts_are_reasoning():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    message = message_of({"content": [thought]}, {"content": [{"type": "text", "text": "4"}]})
    assert (message["reasoning_content"], message["content"]) == ("Hm", "4")


@pytest.mark.parametrize(
    "events",
    [
        [
            {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 5, "output_tokens": 1}}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "4"}},
            {"type": "message_delta", "usage": {"output_tokens": 7}},
            {"type": "message_stop"},
        ],
        [
            {"type": "response.created", "response": {"model": "m", "usage": None, "error": None}},
            {"type": "response.output_text.delta", "delta": "4"},
            {"type": "response.completed", "response": {"usage": {"input_tokens": 5, "output_tokens": 7}}},
        ],
    ],
)
def test_other_routes_give_their_model_and_counts(events):
    stream = fold(*events)
    assert (stream.complete, stream.chunks, fold(*events[:-1]).complete) == (True, 1, False)
    assert (stream.document()["model"], stream.document()["usage"]) == ("m", {"input_tokens": 5, "output_tokens": 7})
