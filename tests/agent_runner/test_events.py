import json
import random

import pytest

from agent_runner.http.sse import Stream
from agent_runner.secrets import StreamMask, forms, redact, to_line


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
    mask = StreamMask(["sk-12345678"])
    pieces = cut(b"a sk-12345678 b sk-12345678", random.Random(seed))
    assert b"".join(map(mask.feed, [*pieces, b""])) == b"a *********** b ***********"


def test_every_spelling_of_a_key_is_masked_and_numbers_are_not_touched():
    line = to_line({"a": ['x p/w"d+1 y', "p%2Fw%22d%2B1"], "n": 1234567, "s": "1234567"}, forms(['p/w"d+1', "1234567"]))
    assert json.loads(line) == {"a": ["x [redacted] y", "[redacted]"], "n": 1234567, "s": "[redacted]"}


def test_a_placeholder_key_does_not_change_answers():
    assert redact("none of the lemonade", ["none", "lemonade"]) == "none of the lemonade"


def test_half_a_surrogate_pair_still_makes_valid_json():
    assert json.loads(to_line({"a": "x\ud83d"}, [])) == {"a": "x?"}
