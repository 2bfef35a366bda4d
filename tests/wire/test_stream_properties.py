"""Properties of the runner's stream folding. They are kept here because the Python 3.8 tests have no Hypothesis."""

import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_runner.http.message import split_reasoning
from agent_runner.http.outcome import classify
from agent_runner.http.sse import Stream

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
pieces = st.lists(st.text(min_size=1, max_size=6), max_size=5)
NAMES = ["choices", "delta", "content", "tool_calls", "function", "arguments", "name", "id", "index", "type", "usage"]
values = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["", "a", "{", "error", "thinking"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=8,
)


def fold(events, cuts=(), end="\n\n"):
    wire = "".join(f": ping{end}data: {json.dumps(event, ensure_ascii=False)}{end}" for event in events).encode()
    stream = Stream()
    for start, stop in pairwise([0, *sorted(cut % (len(wire) + 1) for cut in cuts), len(wire)]):
        stream.feed(wire[start:stop], 1.0)
    return stream


def chunks(deltas):
    return [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]


@seeded
@given(
    pieces,
    pieces,
    st.lists(pieces, max_size=3),
    st.booleans(),
    st.lists(st.integers(0)),
    st.sampled_from(["\n\n", "\r\n\r\n"]),
)
def test_a_stream_folds_to_its_message_wherever_it_is_cut(thought, said, calls, share_index, cuts, end):
    deltas = [*({"reasoning_content": text} for text in thought), *({"content": text} for text in said)]
    for number, arguments in enumerate(calls):
        index = 0 if share_index else number
        deltas.append({"tool_calls": [{"index": index, "id": f"c{number}", "function": {"name": "f"}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": text}}]} for text in arguments]
    stream = fold(chunks(deltas), cuts, end)
    message = stream.document()["choices"][0]["message"]
    assert (message["content"] or "", message.get("reasoning_content", "")) == ("".join(said), "".join(thought))
    assert [call["function"]["arguments"] for call in message.get("tool_calls", ())] == list(map("".join, calls))
    assert (stream.chunks, stream.complete) == (len(deltas), False)


@seeded
@given(st.lists(values, max_size=3), st.booleans())
def test_any_events_are_refused_or_fold_to_something_that_can_be_classified(events, as_deltas):
    try:
        document = fold(chunks(events) if as_deltas else events).document()
    except ValueError as error:
        assert "unreadable" in str(error)
    else:
        assert json.loads(json.dumps(document)) == document
        fault = classify({"status": 200, "headers": {}, "body": document}, {"route": "chat/completions"})
        assert fault is None or fault.kind == "stream_error"


@seeded
@given(
    st.text("ab \n"),
    st.text("cd \n"),
    st.sampled_from(
        ["<think>{}</think>{}", "{}</think>{}", "<|channel|>analysis<|message|>{}<|end|><|channel|>final<|message|>{}"]
    ),
)
def test_reasoning_never_reaches_the_answer(thought, answer, shape):
    assert split_reasoning(shape.format(thought, answer)) == (answer.strip(), thought)
