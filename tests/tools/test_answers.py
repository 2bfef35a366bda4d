import re

import pytest

from tools.answers import ONE_LAST_NUMBER, conclusion, count, phrase

HOSTS = ["alpha", "bravo", "charlie"]


def accepts(answer, reply):
    return bool(re.search(answer.checks["regex_match"], reply))


@pytest.mark.parametrize(
    "reply", ["bravo", " Bravo.\n", "**BRAVO**", "It is `bravo`.", "Answer:\n_bravo_", "bravo is down"]
)
@pytest.mark.parametrize("check", [phrase, conclusion])
def test_a_right_answer_passes_in_any_wording(check, reply):
    assert accepts(check("bravo", HOSTS), reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "alpha",
        "bravos",
        "alpha or bravo",
        "bravo, charlie",
        "Maybe bravo",
        "It is not bravo.",
        "It isn't bravo",
        "bravo or zulu",
    ],
)
@pytest.mark.parametrize("check", [phrase, conclusion])
def test_a_wrong_or_hedging_answer_fails(check, reply):
    assert not accepts(check("bravo", HOSTS), reply)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("alpha is up, or so it seems.\ncharlie is up.\n\nbravo", True),
        ("alpha and charlie are up. So it is bravo.", True),
        ("alpha is up, final answer: bravo", True),
        ("alpha is up\n\\[\n\\boxed{\\text{bravo}}\n\\]", True),
        ("bravo is up.\nalpha", False),
        ("bravo is up. So it is charlie.", False),
    ],
)
def test_only_the_conclusion_of_worked_reasoning_counts(reply, right):
    assert accepts(conclusion("bravo", HOSTS), reply) is right


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        (phrase("192.0.2.1"), "It is 192.0.2.1/24.", True),
        (phrase("192.0.2.1"), "192.0.2.14", False),
        (phrase("2.10"), "2.10.1", False),
        (phrase("R-313"), "r313", True),
        (phrase("FIRE EXIT"), "Fire\nExit", True),
        (count(3), "There are three.", True),
        (count(3), "3", True),
        (count(3), "13", False),
        (count(3), "3.5", False),
        (count(3), "3-4", False),
    ],
)
def test_an_answer_matches_only_as_a_whole(answer, reply, right):
    assert accepts(answer, reply) is right


@pytest.mark.parametrize(
    ("reply", "firm"),
    [
        ("12", True),
        ("7 + 5 = **12**.", True),
        ("Divisible by 4 or 6 but not 5:\n12", True),
        ("The sum of 7 and 5 is 12", True),
        ("11 or 12", False),
        ("maybe 12 boxes", False),
        ("between 10 and 12", False),
        ("10 to 12", False),
        ("It is not 12.", False),
    ],
)
def test_a_hedged_number_is_refused(reply, firm):
    assert bool(re.search(ONE_LAST_NUMBER, reply)) is firm
