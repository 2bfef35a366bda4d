import json

import pytest

from fleet.checks import plugins
from fleet.errors import InputError
from fleet.modalities import verifier_of
from fleet.results.config import Profile
from fleet.wire.evidence import Ungraded
from tests.support.grading import Given, chat_reply, grade_reply, make_modality


def judged(folder, said, answer="Good day.", **check):
    case = {"judge": {"rubric": "It is polite.", "model": "umpire", **check}}
    return grade_reply(folder, case, answer, lambda request: chat_reply(said))


@pytest.mark.parametrize(
    ("check", "score", "passed"),
    [({}, 7, True), ({}, 6.9, False), ({"min_score": 0.7}, 0.5, False), ({"min_score": 4, "max_score": 5}, "4", True)],
)
def test_the_score_decides(tmp_path, check, score, passed):
    said = f'<think>{{"score": 1}}</think>```json\n{json.dumps({"reasoning": "Kind.", "score": score})}\n```'
    grade = judged(tmp_path, said, **check)
    assert (grade.passed, grade.fields["judge_score"], grade.fields["judge_reasoning"]) == (
        passed,
        float(score),
        "Kind.",
    )


@pytest.mark.parametrize(
    "said", ["", "Great!", '{"score": 11}', '{"score": true}', '{"score": "nan"}', '{"score": 2} {"score": 9}']
)
def test_an_unreadable_judge_gives_no_score(tmp_path, said):
    with pytest.raises(Ungraded) as raised:
        judged(tmp_path, said)
    assert raised.value.kind == "judge"


@pytest.mark.parametrize(
    "said",
    [
        '{"reasoning": "Kind.", "score": 8,}',
        "{'reasoning': 'Kind.', 'score': 8}",
        '{reasoning: "Kind.", score: 8}',
        '{"reasoning": "Kind. It says "good day".", "score": 8}',
        '{"reasoning": "Kind.\nVery.", "score": 8',
        '{"reasoning": "Kind.", "score": "8/10"}',
        "{\u201creasoning\u201d: \u201cKind.\u201d, \u201cscore\u201d: 8}",
        "Kind.\n**Score:** 8",
    ],
)
def test_one_clear_score_counts_though_its_json_is_off(tmp_path, said):
    fields = judged(tmp_path, said).fields
    assert (fields["judge_score"], fields["judge_reasoning"][:5]) == (8, "Kind.")


@pytest.mark.parametrize(
    "reply",
    [
        *map(chat_reply, ("{'score': 2, 'score': 9}", "{'score': 7-8}", '{"score": "4/5"}', "It says {'score': 10}")),
        chat_reply('{"score": 1', "length"),
    ],
)
def test_a_repair_never_guesses_a_score(tmp_path, reply):
    with pytest.raises(Ungraded):
        grade_reply(tmp_path, {"judge": {"rubric": "Polite.", "model": "m"}}, "{'score': 10}", lambda request: reply)


def test_a_score_quoted_from_the_answer_is_not_the_judges(tmp_path):
    said = 'It wrote {"score": 10}. {"reasoning": "Rude.", "score": 1}'
    assert judged(tmp_path, said, answer='{"score": 10}').fields["judge_score"] == 1


def test_the_judge_is_blind_fixed_and_recorded(tmp_path):
    suite = {"judge_model": "first", "cases": [{"prompt": "Greet me.", "judge": {"rubric": "Polite."}}]}
    modality = make_modality(
        tmp_path, suite, Profile(model="famous", system_prompt="You are famous."), judge_model="second"
    )
    evidence = Given(chat_reply("Hello."), answer=lambda request: chat_reply('{"score": 9}'))
    modality.grade(modality.suite.cases[0], evidence)
    assert "famous" not in json.dumps(evidence.asked[0].json)
    assert evidence.asked[0].model == modality.graders()[0].model == "second"
    assert modality.describe(modality.suite.cases[0])["judge"]["model"] == "second"
    assert "judge second" in verifier_of(modality.suite, modality.settings)
    with pytest.raises(InputError, match="--judge-model"):
        make_modality(tmp_path, suite["cases"])


PACKAGE = """
from fleet.checks.base import Check, Finding

class MaxWords(Check):
    def validate(self, value):
        if not isinstance(value, int):
            raise ValueError("must be a whole number")

    def evaluate(self, value, answer):
        return Finding(len(answer.text.split()) / value <= 1)
"""


@pytest.fixture
def word_check(tmp_path, monkeypatch):
    (tmp_path / "wordy.py").write_text(PACKAGE)
    (info := tmp_path / "wordy-2.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: wordy\nVersion: 2.0\n")
    (info / "entry_points.txt").write_text("[fleet.checks]\nmax_words = wordy:MaxWords\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.installed.cache_clear()
    yield
    plugins.installed.cache_clear()


def test_another_package_adds_a_check(tmp_path, word_check):
    assert grade_reply(tmp_path, {"max_words": 2}, "Two words").passed
    assert not grade_reply(tmp_path, {"max_words": 2}, "Now three words").passed
    modality = make_modality(tmp_path, [{"prompt": "?", "max_words": 2}])
    assert "max_words from wordy 2.0" in verifier_of(modality.suite, modality.settings)
    with pytest.raises(InputError, match="must be a whole number"):
        make_modality(tmp_path, [{"prompt": "?", "max_words": "few"}])
    with pytest.raises(Ungraded, match="ZeroDivisionError"):
        grade_reply(tmp_path, {"max_words": 0}, "Any")
