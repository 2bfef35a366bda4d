"""A model that knows every answer passes the shipped suites however it talks, and one that does not scores nothing."""

import pytest

from tests.support.endpoint import styles
from tests.support.grading import Given, chat_reply, make_modality
from tools.make_suites import BUILDERS

SUITES = ["basic-reasoning", "tool-calling", *(name for name in BUILDERS if name.startswith("vision"))]


@pytest.fixture(scope="module", params=SUITES)
def modality(request, tmp_path_factory):
    return make_modality(tmp_path_factory.mktemp("suite"), request.param)


def passes(modality, case, say):
    calls = [(call["name"], call["arguments"]) for call in say.tool_calls or ()]
    reply = chat_reply(say.content, calls=calls, reasoning_content=say.reasoning_content)
    return modality.grade(case, Given(reply)).passed


def test_a_model_that_knows_every_answer_passes_every_case(modality):
    for case in modality.suite.cases:
        for say in (styles.terse(case), styles.thinking(case), *(styles.chatty(case, seed) for seed in range(20))):
            assert passes(modality, case, say), (case.id, say.content)


@pytest.mark.parametrize("style", [styles.wrong, styles.hedging, styles.echo])
def test_a_model_that_does_not_know_passes_none(modality, style):
    assert [
        (case.id, style(case).content) for case in modality.suite.cases if passes(modality, case, style(case))
    ] == []


def test_no_way_of_hedging_passes(modality):
    for case in modality.suite.cases:
        for say in (styles.hedging(case, seed) for seed in range(20)):
            assert not passes(modality, case, say), (case.id, say.content)


def test_no_case_needs_a_pattern(modality):
    assert not any(case.regex_match for case in modality.suite.cases)
