import base64
import io

import pytest
from PIL import Image

from fleet.modalities.imagegen import ImageQuestion
from fleet.wire.evidence import Ungraded
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import make_modality, rows_from

CASE = {"prompt": "A fox", "size": "64x32", "seed": 0}
NOISE = Image.effect_noise((64, 32), 50)


def encoded(image, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def inline(content):
    return Say(body={"data": [{"b64_json": base64.b64encode(content).decode()}]})


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        (encoded(NOISE), []),
        (encoded(NOISE, "JPEG"), []),
        (encoded(NOISE.resize((32, 64))), ["size"]),
        (encoded(Image.new("RGB", (64, 32), "red"), "JPEG"), ["image"]),
        (encoded(Image.merge("LA", [NOISE, Image.new("L", (64, 32), 0)])), ["image"]),
        (encoded(NOISE)[:900], ["image"]),
    ],
    ids=len,
)
def test_verdict(tmp_path, content, failed):
    with ScriptedEndpoint().script(inline(content)) as server:
        (row,) = rows_from(server, make_modality(tmp_path, [CASE]))
    assert server.requests[0].json == CASE | {"model": "scripted"}
    assert ([check.check for check in row.checks if not check.passed], row.passed) == (failed, not failed)
    assert row.artifact is None or (tmp_path / row.artifact).read_bytes().startswith(b"\x89PNG")


def test_an_image_is_fetched_from_its_url(tmp_path):
    with ScriptedEndpoint() as server:
        server.script(Say(body={"data": [{"url": f"{server.url}/fox.webp"}]}))
        server.script(Say(body=encoded(NOISE, "WEBP")), route="fox.webp")
        (row,) = rows_from(server, make_modality(tmp_path, [CASE]))
    assert (row.passed, row.width, row.height) == (True, 64, 32)


@pytest.mark.parametrize("data", [[], None, [{}], [{"b64_json": None}], [{"b64_json": ""}], [{"url": "data:,"}]])
def test_an_empty_reply_is_an_outage(tmp_path, data):
    with ScriptedEndpoint().script(Say(body={"data": data})) as server, pytest.raises(Ungraded):
        rows_from(server, make_modality(tmp_path, [CASE]))


def test_an_image_that_is_not_base64_fails(tmp_path):
    with ScriptedEndpoint().script(Say(body={"data": [{"b64_json": "a"}]})) as server:
        assert rows_from(server, make_modality(tmp_path, [CASE]))[0].status == "failed"


@pytest.mark.parametrize("body", [b"<html>", {"status": "queued"}, {"data": [{"url": "file:fox.png"}]}])
def test_a_reply_of_another_kind_is_no_verdict(tmp_path, body):
    with ScriptedEndpoint().script(Say(body=body)) as server, pytest.raises(Ungraded):
        rows_from(server, make_modality(tmp_path, [CASE]))


def test_adherence(tmp_path):
    questions = ["Is there a fox?", {"question": "Is there a dog?", "expected": False}]
    modality = make_modality(tmp_path, [CASE | {"questions": questions, "min_adherence": 1}], vision_model="eye")
    with ScriptedEndpoint(["scripted", "eye"], default="Yes.") as server:
        rows = rows_from(server, modality)
    assert (rows[0].adherence, rows[0].passed, modality.metrics(rows)["adherence"]) == (0.5, False, 0.5)
    assert "A fox" not in server.requests[1].prompt


@pytest.mark.parametrize(
    ("expected", "answer", "verdict"),
    [
        ("yes", "Yes, and no dog.", True),
        ("no", "Yes, and no dog.", False),
        ("no", "There is no dog.", True),
        ("no", "I cannot know.", None),
        ("red", "It is Red.", True),
        ("red", "It is multicoloured.", False),
        ("3", "13", False),
        ("3", "There are three.", True),
        ("red", "It is not red.", False),
        ("red", "Red or blue.", False),
        ("north ridge", 'The title is "NORTH RIDGE".', True),
        ("red", "", None),
    ],
)
def test_reading_the_vision_models_answer(expected, answer, verdict):
    assert ImageQuestion(question="?", expected=expected).accepts(answer) is verdict


@pytest.mark.parametrize(("answer", "passed"), [("Yes.", True), ("No, it is noise.", False)])
def test_a_case_without_questions_is_held_to_its_prompt(tmp_path, answer, passed):
    modality = make_modality(tmp_path, [CASE], vision_model="eye")
    with ScriptedEndpoint(["scripted", "eye"], default=answer) as server:
        (row,) = rows_from(server, modality)
    assert "A fox" in server.requests[1].prompt
    assert (row.passed, row.adherence, modality.measures()) == (passed, passed, "quality")
    assert make_modality(tmp_path, [CASE]).measures() == "valid_output"


@pytest.mark.parametrize("suite", ["imagegen-basic", "imagegen-quality-rerun"])
def test_noise_fails_every_shipped_case(tmp_path, suite):
    with ScriptedEndpoint(["scripted", "eye"]).script("No.", model="eye") as server:
        server.script(inline(encoded(Image.effect_noise((512, 512), 50))), route="images/generations")
        rows = rows_from(server, make_modality(tmp_path, suite, vision_model="eye"))
    assert [[check.check for check in row.checks if not check.passed] for row in rows] == [["min_adherence"]] * 12


def test_an_unreadable_answer_is_asked_for_in_other_words_and_never_guessed(tmp_path):
    modality = make_modality(tmp_path, [CASE], vision_model="eye")
    with ScriptedEndpoint(["scripted", "eye"], default="Hard to say.") as server:
        with pytest.raises(Ungraded, match="eye twice gave no readable answer"):
            rows_from(server, modality)
        assert rows_from(server.script("Yes", when="likeliest"), modality)[0].passed
