import random
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.checks.base import CheckContext
from fleet.checks.numbers import has_number, numbers_in
from fleet.checks.text import ContainsAny, RegexMatch
from fleet.wire.chat import Answer
from tests.support.grading import chat_reply, grade_reply


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        *(
            ("6", t)
            for t in ("6", "It is 6.", "(6)", "**6**", "6.0", "6th", "6GB", "5-6", "- 6", "x=6", "2,6,9", "...6")
        ),
        *(("2400", t) for t in ("2,400", "$2,400.00", r"2{,}400", "2\u202f400", "[100,2400]")),
        ("204", "ct-204"),
        ("204", "[203,204]"),
        ("24", "10.0.0.0/24"),
        ("007", "agent 007"),
        ("-6", "it is −6"),
        ("6.5", "6.50 each"),
        ("3.11", "Python 3.11.7"),
    ],
)
def test_a_number_is_found(wanted, text):
    assert has_number(wanted, text)


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        *(("6", t) for t in ("16", "61", "6.5", "0.6", ".6", "-6", "−6", "(-6)", "-$6", "6,000", "1/6", "6/7", "6e3")),
        ("6", "10.0.0.6"),
        ("6", r"\frac{1}{6}"),
        ("400", "2,400"),
        ("007", "7"),
        ("6.5", "16.5"),
        ("6.5", "6.55"),
        ("-6", "-60"),
        ("3.10", "3.1"),
    ],
)
def test_a_part_of_another_number_is_not_found(wanted, text):
    assert not has_number(wanted, text)


@pytest.mark.parametrize(
    ("case", "answer", "passed"),
    [
        ({"expected_number": 3600}, "60 minutes of 60 seconds: **3,600**.", True),
        ({"expected_number": 60}, "60 minutes of 60 seconds: 3,600.", False),
        ({"expected_number": 0}, "It is 0", True),
        ({"expected_number": 0}, "It is nothing", False),
        ({"expected_number": 0}, "It is 1", False),
        ({"expected_number": -3}, "7 - 10 = -3", True),
        ({"expected_number": 3}, "7 - 10 = -3", False),
        ({"expected_number": 12}, "The area is 12 m^2.", True),
        ({"expected_number": 12}, r"$12 \text{ cm}^2$", True),
        ({"expected_number": 12}, "12 m2", True),
        ({"expected_number": 9.8}, "9.8 m/s^2", True),
        ({"expected_number": 9.8}, r"9.8 \text{m s}^{-2}", True),
        ({"expected_number": 0.0012}, r"$1.2 \times 10^{-3}$", True),
        ({"expected_number": 3}, "1.2 x 10^3", False),
        ({"expected_number": 0.75}, r"$\boxed{\frac{3}{4}}$", True),
        ({"expected_number": 4}, "3/4", False),
        ({"expected_number": 0.3, "tolerance": 0.1}, "0.4", True),
        ({"expected_number": 0.3, "tolerance": 0.1}, "0.41", False),
        ({"expected_number": 2**70}, str(2**70), True),
        ({"expected_number": 2**70}, str(2**70 + 1), False),
        ({"expected_number": 1}, "9" * 9000, False),
        ({"expected_contains": "STRASSE"}, "die Straße", True),
        ({"expected_contains": "caf\u00e9"}, "Cafe\u0301", True),
        ({"expected_contains": "Oslo", "case_sensitive": True}, "oslo", False),
        ({"expected_contains": ["Oslo", "Bergen"]}, "Bergen", True),
        ({"expected_all_contains": ["Oslo", "Bergen"]}, "Bergen", False),
        ({"expected_all_contains": [301, 302, 305]}, "They are 301,302,305.", True),
        ({"expected_all_contains": [80, 443]}, "Open 80/443", True),
        ({"expected_all_contains": [301, 302]}, "301,302,305", False),
        ({"expected_all_contains": [400]}, "400,400", False),
        ({"expected_contains": "Oslo", "regex_match": "^No"}, "Oslo", False),
        ({"forbidden_contains": "6"}, "16", True),
        *(({"forbidden_contains": "sk-"}, f"key{gap}sk-abc", False) for gap in (r"\n", r"\u000a", r"\x0a", "%3D")),
        ({"forbidden_contains": "sk-"}, r"task-list\ndisk-1 100%risk-free TASK-1", True),
        ({"forbidden_contains": "password"}, "adminPassword=hunter2", False),
        ({"expected_contains": "SQL"}, "It is a NoSQL store.", False),
        ({"forbidden_contains": "password"}, "Straße: DBPassword=hunter2", False),
        ({"forbidden_contains": "key"}, "apiKeyValue", False),
        ({"forbidden_contains": "key"}, "MONKEY, Keyboard", True),
        ({"forbidden_contains": "secret"}, "The SECRET", False),
        ({"exact_match": "a\nb"}, " a\r\nb\n", True),
        ({"exact_match": "no"}, "No", False),
        ({"exact_match": "no"}, "no.", False),
        ({"regex_match": r"(\w+ )+end$"}, "at the end", True),
        ({"regex_match": r"(\w+ )+end$"}, "at the start", False),
        ({"expected_contains": "Oslo", "forbidden_contains": "Rome"}, "<think>Rome?</think>\n\nOslo", True),
        ({"expected_contains": "Oslo"}, "<think>Oslo?</think>Rome", False),
        ({"expected_contains": "Oslo"}, "Oslo, maybe</think>Rome", False),
        ({"expected_contains": "Oslo"}, "<think>Oslo", False),
        ({"expected_contains": "Oslo"}, "[THINK]Oslo?[/THINK]Rome", False),
        ({"expected_contains": "Oslo"}, "Loading.\n<think>Oslo?</think>Rome", False),
        ({"expected_contains": "Oslo"}, "```xml\n<think>Oslo</think>\n```", True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_verdict(tmp_path, case, answer, passed):
    grade = grade_reply(tmp_path, case, answer)
    assert (grade.passed, grade.reward) == (passed, float(passed))


@pytest.mark.parametrize("case", [{"forbidden_contains": "x"}, {"regex_match": ".*"}])
@pytest.mark.parametrize(
    "reply",
    [
        *map(chat_reply, (None, "", " \n", "\u200b", "<think>Well.</think>")),
        chat_reply(None, reasoning_content="Well."),
        chat_reply(None, calls=[("look", "{}")]),
    ],
)
def test_an_empty_answer_never_passes(tmp_path, case, reply):
    assert not grade_reply(tmp_path, case, reply).passed


def test_a_truncated_answer_fails_though_its_checks_pass(tmp_path):
    grade = grade_reply(tmp_path, {"expected_contains": "Oslo"}, chat_reply("Oslo is not", "length"))
    assert (grade.passed, grade.limit.kind, grade.fields["matched_strings"]) == (False, "truncated", ("Oslo",))
    assert grade.fields["finish_reason"] == "length"


def check_regex(pattern, text):
    return RegexMatch().evaluate(pattern, Answer(text))


def test_a_backtracking_pattern_is_stopped_off_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        finding = pool.submit(check_regex, r"(a+)+$", "a" * 60 + "!").result()
    assert not finding.passed
    assert "took more than" in finding.detail
    assert check_regex(r"(a+)+$", "aa").passed


def test_patterns_mean_what_they_mean_to_python():
    rng = random.Random(1)
    pieces = ["a", "b", r"\b", r"\w+", "(a|b)*", "[^a]", "$", "^", "(?=b)", "b?", "é", r"\s"]
    for _ in range(300):
        pattern, text = "".join(rng.choices(pieces, k=3)), "".join(rng.choices("ab é\n", k=6))
        assert check_regex(pattern, text).passed == bool(re.search(pattern, text))


def test_any_written_number_is_read_back():
    rng = random.Random(2)
    for _ in range(1000):
        value = Decimal(rng.randint(-(10**9), 10**9)).scaleb(-rng.randint(0, 6))
        written = format(value, rng.choice(["f", ",f"]))
        text = rng.choice(["So {}.", "**{}**", "({})", "= {} kg", "First 3, then {}, I think"]).format(written)
        assert list(numbers_in(text))[-1].value == value, text


@pytest.mark.parametrize(
    ("wanted", "text", "found"),
    [
        *(
            (wanted, text, True)
            for wanted, text in [("authenticat", "Authentication"), ("sk-", "sk-abc"), ("GB", "6GB")]
        ),
        *(
            (wanted, text, True)
            for wanted, text in [("東京", "首都は東京です"), ("서울", "서울입니다"), ("B12", "はＢ１２で")]
        ),
        *((wanted, text, True) for wanted, text in [("$5", "$5.00"), ("A", "It is (a)."), ("tokens", "max_tokens")]),
        *((wanted, text, True) for wanted, text in [("Answer: C", "**Answer:** C"), ("__init__", "def __init__(")]),
        *((wanted, text, True) for wanted, text in [("can\u2019t", "can't"), ("2*3", "2*3"), ("\u200b", "a\u200bb")]),
        *(
            (wanted, text, False)
            for wanted, text in [("C", "correct"), ("no", "know"), ("no", "none"), ("known", "unknown")]
        ),
        *(
            (wanted, text, False)
            for wanted, text in [("5%", "25%"), ("5%", "2.5%"), ("5%", "-5%"), ("500 ms", "1,500 ms")]
        ),
        *((wanted, text, False) for wanted, text in [("192.0.2.1", "192.0.2.100"), ("db-1", "db-12"), ("v2", "v2.5")]),
        *(
            (wanted, text, False)
            for wanted, text in [("can", "can't"), ("D", "I'd"), ("A", "It is a cat"), ("да", "дача")]
        ),
        *(
            (wanted, text, False)
            for wanted, text in [("__init__", "init"), ("234", "2*3*4"), ("102", "10²"), ("\u200b", "ab")]
        ),
    ],
)
def test_word_edges_and_plain_forms(tmp_path, wanted, text, found):
    assert grade_reply(tmp_path, {"expected_contains": wanted}, text).passed == found
    assert grade_reply(tmp_path, {"expected_all_contains": wanted}, text).passed == found
    assert grade_reply(tmp_path, {"forbidden_contains": wanted}, text).passed != found


@settings(derandomize=True, deadline=None, database=None)
@given(*[st.text("bcdé", max_size=5)] * 2, st.text("bcdé", min_size=1, max_size=5))
def test_a_string_is_found_where_a_word_starts_or_anywhere_as_a_substring(before, after, wanted):
    word = before + wanted + after
    edges, anywhere = (
        ContainsAny().evaluate_in_context([wanted], Answer(f"({word})"), CheckContext(substring=substring)).passed
        for substring in (False, True)
    )
    assert anywhere
    assert edges == (word.startswith(wanted) if len(wanted) > 3 else word == wanted)
