import pytest

from fleet.checks.ocr import character_errors
from fleet.results.config import Profile
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import make_modality, rows_from, send


def test_the_profile_overrides_the_case_and_no_answer_is_sent(tmp_path):
    case = {"prompt": "Well?", "system": "Second.", "temperature": 1, "max_tokens": 9, "exact_match": "zebra"}
    profile = Profile(system_prompt="First.", params={"temperature": 0.2, "max_completion_tokens": 50})
    modality = make_modality(tmp_path, [case], profile)
    assert modality.requests(modality.suite.cases[0])[0].json == {
        "messages": [{"role": "system", "content": "First.\n\nSecond."}, {"role": "user", "content": "Well?"}],
        "temperature": 0.2,
        "max_completion_tokens": 50,
    }
    plain = make_modality(tmp_path, [{"prompt": "Well?", "exact_match": "zebra"}])
    assert plain.requests(plain.suite.cases[0])[0].json["temperature"] == 0


@pytest.mark.parametrize("name", ["basic-reasoning", "tool-calling", "vision-ocr", "embeddings-retrieval", "stt-basic"])
def test_a_model_that_knows_half_of_a_shipped_suite_scores_half(tmp_path, name):
    modality = make_modality(tmp_path, name)
    with ScriptedEndpoint(accuracy={"scripted": 0.5}).learn(name) as server:
        modality.check_warm_up(send(server, modality.warm_up(), tmp_path))
        rows = rows_from(server, modality)
    lucky = 3 if name.startswith("embeddings") else 0
    assert len(rows) // 2 <= sum(row.passed for row in rows) <= len(rows) // 2 + lucky


def test_the_vision_warm_up_holds_an_image(tmp_path):
    with ScriptedEndpoint(text_only=["scripted"]) as server, pytest.raises(AssertionError, match="not supported"):
        send(server, make_modality(tmp_path, "vision-ocr").warm_up(), tmp_path)


def test_a_server_that_drops_tools_is_pointed_out(tmp_path):
    modality = make_modality(tmp_path, "tool-calling")
    with ScriptedEndpoint() as server:
        assert "chat template" in modality.metrics(rows_from(server, modality))["note"]


@pytest.mark.parametrize(
    ("text", "edits"), [("ab cd", 0), ("AB\n  cd", 0), ("```\nab cd\n```", 0), ("ab d", 1), ("", 5), ("ab cd ef", 3)]
)
def test_character_errors(text, edits):
    assert character_errors("ab cd", text, False) == (edits, 5)


@pytest.mark.parametrize(
    ("text", "edits"),
    [
        ("Ｂ１２ it\u2019s", 0),
        ('Sure! The text reads: "B12 it\'s"\n\nLet me know if that helps.', 0),
        ("B12 it's mine", 5),
    ],
)
def test_forms_and_pleasantries_are_no_reading_errors(text, edits):
    assert character_errors("B12 it's", text, True) == (edits, 8)


@pytest.mark.parametrize(
    "say",
    [
        Say("I will call the", finish_reason="length"),
        Say("", reasoning_content="Which tool?", finish_reason="length"),
        Say("No.", reasoning_content="None of the tools fits."),
    ],
)
def test_a_cut_off_or_thinking_model_is_not_blamed_on_its_template(tmp_path, say):
    modality = make_modality(tmp_path, "tool-calling")
    with ScriptedEndpoint() as server:
        server.script(say)
        assert "note" not in modality.metrics(rows_from(server, modality))
