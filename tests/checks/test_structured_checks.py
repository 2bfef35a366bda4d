import json
import random
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.checks.base import CheckContext
from fleet.checks.markup import fenced_blocks, json_objects
from fleet.checks.snippets import extract_code
from fleet.checks.tool_call import AllToolCalls, ExpectedCall
from fleet.errors import InputError
from fleet.wire.chat import Answer, ToolCall
from tests.support.endpoint import ScriptedEndpoint
from tests.support.grading import chat_reply, grade_reply, make_modality

STOP = {"name": "stop", "arguments": {"vmid": 7, "tags": [1.0, "a"], "hard": False}}
RIGHT = '{"vmid": 7.0, "tags": [1, "a"], "hard": false}'


@pytest.mark.parametrize(
    ("extra", "calls", "problem"),
    [
        ({}, [("stop", RIGHT)], None),
        ({}, [("stop", json.loads(RIGHT))], None),
        ({}, [("look", ""), ("stop", RIGHT)], None),
        ({}, [("stop", RIGHT[:-1] + ', "why": 1}')], None),
        ({}, [], "no tool call"),
        ({}, [("Stop", RIGHT)], "wrong tool"),
        ({}, [("stop", RIGHT.replace("false", "0"))], "wrong argument"),
        ({}, [("stop", RIGHT.replace("[1,", "[true,"))], "wrong argument"),
        ({}, [("stop", RIGHT.replace("7.0", '"7"'))], "wrong argument"),
        ({}, [("stop", RIGHT.replace('[1, "a"]', '["a", 1]'))], "wrong argument"),
        ({}, [("stop", '{"vmid": 7}')], "missing argument"),
        ({}, [("stop", RIGHT[:-1])], "malformed"),
        ({}, [("stop", RIGHT + "}")], "malformed"),
        ({}, [("stop", '{"vmid": 8, ' + RIGHT[1:])], "malformed"),
        ({}, [("stop", "[7]")], "malformed"),
        ({}, [("stop", "[" * 50_000)], "malformed"),
        ({"forbid_extra_arguments": True}, [("stop", RIGHT[:-1] + ', "why": null}')], "extra argument"),
        ({"forbidden_arguments": "purge"}, [("stop", RIGHT), ("stop", '{"purge": true}')], "forbidden argument"),
        ({"arguments": {}}, [("stop", "")], None),
    ],
)
def test_native_calls(tmp_path, extra, calls, problem):
    grade = grade_reply(tmp_path, {"tool_call": STOP | extra}, chat_reply(None, "tool_calls", calls))
    assert grade.passed == grade.fields["tool_call_passed"] == (problem is None)
    assert (grade.fields["tool_call_error"] or "").startswith(problem or "")


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ('I will {try}: {"name": "stop", "arguments": ARGS} now', True),
        ('<tool_call>\n{"name": "stop", "parameters": ARGS}\n</tool_call>', True),
        ('```json\n[{"tool": "stop", "args": ARGS}]\n```', True),
        ('{"tool_calls": [{"function": {"name": "stop", "arguments": QUOTED}}]}', True),
        ('{"name": "look", "arguments": {"name": "stop", "arguments": ARGS}}', False),
        ('{"name": "stop", "arguments": ARGS', False),
        ('<think>{"name": "stop", "arguments": ARGS}</think>No.', False),
        ("I would call stop with ARGS", False),
    ],
)
def test_calls_in_text(tmp_path, text, passed):
    answer = text.replace("ARGS", RIGHT).replace("QUOTED", json.dumps(RIGHT))
    assert grade_reply(tmp_path, {"tool_call": STOP}, answer).passed == passed


def test_arguments_may_stand_beside_the_tools_name(tmp_path):
    call = {"name": "rename", "arguments": {"id": 7, "name": "web"}, "forbid_extra_arguments": True}
    assert grade_reply(tmp_path, {"tool_call": call}, '{"tool": "rename", "id": 7, "name": "web"}').passed


def test_text_does_not_excuse_a_wrong_native_call(tmp_path):
    reply = chat_reply(json.dumps(STOP), calls=[("destroy", "{}")])
    assert not grade_reply(tmp_path, {"tool_call": STOP}, reply).passed


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        ('{"n": 1}', True),
        ('Here:\n```json\n{"n": 1}\n```\nDone.', True),
        ('```\r\n{"n": 1}\r\n```', True),
        ('```json {"n": 1}```', True),
        ('{"n": true}', False),
        ('{"n": NaN}', False),
        ('{"n": "a", "n": 1}', False),
        ('{"n": 1} and more', False),
        ("{'n': 1}", False),
        ("[" * 5000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_schema(tmp_path, answer, passed):
    schema = {"type": "object", "required": ["n"], "properties": {"n": {"$ref": "#/$defs/n"}}}
    case = {"json_schema": schema | {"$defs": {"n": {"type": "number"}}}}
    assert grade_reply(tmp_path, case, answer).passed == passed


@pytest.mark.parametrize(("answer", "passed"), [("[19.99, 0.07, 3]", True), ("[19.995]", False)])
def test_a_multiple_is_judged_in_decimal(tmp_path, answer, passed):
    assert grade_reply(tmp_path, {"json_schema": {"items": {"multipleOf": 0.01}}}, answer).passed == passed


def test_a_backtracking_pattern_in_a_schema_is_stopped(tmp_path):
    grade = grade_reply(tmp_path, {"json_schema": {"pattern": "(a+)+$"}}, json.dumps("a" * 60 + "!"))
    assert "took more than" in grade.checks[0].detail


def test_a_remote_reference_is_refused_and_not_fetched(tmp_path):
    with ScriptedEndpoint() as server, pytest.raises(InputError, match="which is not in it"):
        make_modality(tmp_path, [{"prompt": "?", "json_schema": {"items": {"$ref": f"{server.url}/schema"}}}])
    assert server.connections == 0


def test_no_text_upsets_the_readers():
    rng = random.Random(3)
    pieces = ["```", "~~~", "python", "\n", "{", "}", '"', '"a":', "[", "1", " ", "def f():", ">>> ", "`", "\\"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 14)))
        assert all(len(block.text) <= len(text) for block in fenced_blocks(text))
        assert all(isinstance(found, dict) for found in json_objects(text))
        assert all(line.strip() in text for line in extract_code(text, "python", True).split("\n"))


def test_half_a_character_in_a_call_can_be_stored(tmp_path):
    grade = grade_reply(tmp_path, {"tool_call": STOP}, r'{"name": "\ud800", "arguments": {}}')
    assert "wrong tool" in grade.checks[0].model_dump_json()


def stop(vmid, **fields):
    return {"name": "stop", "arguments": {"vmid": vmid}, **fields}


def made(*vmids):
    return chat_reply("On it.", calls=[("stop", json.dumps({"vmid": vmid})) for vmid in vmids])


@pytest.mark.parametrize(
    ("case", "reply", "problem"),
    [
        ({"tool_calls": [stop(1), stop(2)]}, made(2, 1), None),
        ({"tool_calls": [stop(1), stop(2)], "ordered": True}, made(1, 2), None),
        ({"tool_calls": [stop(1), stop(2)], "ordered": True}, made(2, 1), "wrong order"),
        ({"tool_calls": [stop(1), stop(1)]}, made(1), "missing call"),
        ({"tool_calls": [stop(1), stop(2)]}, made(1, 3), "wrong argument: vmid is 3"),
        ({"tool_calls": [stop(1)]}, made(1, 1), "extra call"),
        ({"tool_calls": [stop(1)]}, made(), "no tool call"),
        ({"tool_calls": [stop(1)]}, json.dumps(stop(1)), None),
        ({"tool_calls": []}, made(), None),
        ({"tool_calls": []}, made(1), "extra call"),
        ({"tool_calls": []}, json.dumps(stop(1)), "extra call"),
        ({"tool_calls": []}, '{"name": "Ada"}', None),
        ({"tool_calls": [stop({"$any_of": [1, 2]}), stop(1)]}, made(1, 2), None),
        ({"tool_call": stop([{"$any_of": [1, 2]}])}, made([2]), None),
        ({"tool_call": stop({"$any_of": [1, 2]})}, made(True), "wrong argument"),
        ({"tool_call": stop(1, optional_arguments=["vmid"])}, chat_reply(None, calls=[("stop", "{}")]), None),
        ({"tool_call": stop(1, optional_arguments=["vmid"])}, made(2), "wrong argument"),
        ({"tool_call": {"name": "stop", "optional_arguments": "vmid", "forbid_extra_arguments": True}}, made(2), None),
    ],
)
def test_lists_of_calls_and_alternatives(tmp_path, case, reply, problem):
    grade = grade_reply(tmp_path, case, reply)
    assert grade.passed == (problem is None)
    assert (grade.fields["tool_call_error"] or "").startswith(problem or "")


@pytest.mark.parametrize("value", [{"$any_of": []}, {"$any_of": 1}, [{"$any_of": [1], "more": 2}]])
def test_unusable_alternatives_are_refused(tmp_path, value):
    with pytest.raises(InputError, match="with a list of values"):
        make_modality(tmp_path, [{"prompt": "?", "tool_calls": [stop(value)]}])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.lists(st.integers(0, 3), min_size=1, max_size=3), st.integers(0, 3)), max_size=5))
def test_calls_pass_if_any_order_fits(pairs):
    expected = [ExpectedCall(**stop({"$any_of": allowed})) for allowed, _ in pairs]
    answer = Answer("", tool_calls=tuple(ToolCall("stop", {"vmid": vmid}) for _, vmid in pairs))
    fits = any(
        all(vmid in allowed for (allowed, _), (_, vmid) in zip(pairs, order, strict=True))
        for order in permutations(pairs)
    )
    assert AllToolCalls().evaluate_in_context(expected, answer, CheckContext()).passed == fits


@pytest.mark.parametrize("case", [{"tool_call": STOP}, {"tool_calls": [STOP]}])
@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("It might be CALL, but I really cannot tell", False),
        ("It might be:\n```json\n[CALL]\n```", False),
        ("I will not call CALL.", False),
        ("Do not run `CALL`.", False),
        ("CALL or something like it", False),
        ("<tool_call>\nCALL\n</tool_call>\nActually, no, that is wrong.", False),
        ("I cannot run tools myself, so here is the call:\n```json\nCALL\n```", True),
        ("This stops it, whether it is busy or not:\nCALL\nIt may be slow.", True),
        ("No problem: CALL", True),
    ],
)
def test_a_call_in_text_must_be_neither_hedged_nor_denied(tmp_path, case, text, passed):
    text = text.replace("CALL", json.dumps(STOP))
    assert grade_reply(tmp_path, case, text).passed is passed
    assert grade_reply(tmp_path, case, chat_reply(text, calls=[("stop", RIGHT)])).passed
