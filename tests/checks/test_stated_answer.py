import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.checks.base import CheckContext
from fleet.checks.ocr import character_errors
from fleet.checks.table import CHECKS
from fleet.errors import InputError
from fleet.wire.chat import Answer
from tests.support.grading import chat_reply, grade_reply, make_modality

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)

CITY = {"answer": "Tokyo", "choices": ["Osaka", "Kyoto"]}
LIMA = {"answer": "Lima", "prompt": "What is the capital of Peru?"}
LETTER = {"answer": "C", "choices": list("ABCD")}
FIRST = {"answer": "A", "choices": list("ABCD")}
NO = {"answer": "no", "choices": ["yes"]}
DISKS = {"expected_number": 84, "prompt": "A rack holds 6 shelves of 14 disks. How many disks?"}
OBJECT = {"answer": '{"port": 22, "open": true}'}


def find(case, reply):
    name = next(name for name in CHECKS if name in case)
    value = [case[name]] if isinstance(case[name], str) else case[name]
    context = CheckContext(case.get("prompt", "Well?"), choices=case.get("choices", ()))
    return CHECKS[name].evaluate_in_context(value, Answer(reply), context)


def each(case, passed, *replies):
    return [pytest.param(case, reply, passed, id=reply[:40]) for reply in replies]


@pytest.mark.parametrize(
    ("case", "reply", "passed"),
    [
        *each(CITY, True, "tokyo", " Tokyo.\n", "It is `Tokyo`.", "Answer:\n_Tokyo_", "Ｔｏｋｙｏ", "答案是Tokyo。"),
        *each(LIMA, True, "Lima\n\nThanks,\nSam", "It is none other than Lima!", "Lima, Peru"),
        *each(LIMA, True, "The capital is Cusco. Wait, it is Lima.", "The capital of Peru is Lima. Cusco once was."),
        *each(LIMA, False, "The capital is Cusco. Lima is the largest city.", "Cusco, Lima, Arequipa, Puno"),
        *each(LETTER, True, "ZFS fits, so C.\n\nA and B are protocols.", "Many think the answer is B, but it is C."),
        *each(DISKS, False, "84k"),
        *each(NO, False, "No. Wait, yes, it is."),
        *each(LETTER, False, "I cannot determine whether it is C."),
        *each(DISKS, True, "It holds 84 disks. I'm here 24/7 if you need more help!"),
        *each(CITY, True, "Tokyo, not Osaka.", "Not Osaka or Kyoto, but Tokyo.", "Osaka? No. Tokyo."),
        *each(CITY, True, "The capital is Tokyo. Kyoto was once.", "Tokyo is the capital; Kyoto used to be."),
        *each(
            CITY,
            True,
            "Osaka is big, or so it seems.\nKyoto is old.\n\nTokyo",
            "Osaka and Kyoto are out. So Tokyo wins.",
        ),
        *each(CITY, True, "## Answer\nTokyo\n## Why\nKyoto is old.", "Osaka is big\n\\[\n\\boxed{\\text{Tokyo}}\n\\]"),
        *each(CITY, True, '{"answer": "Tokyo", "why": "some say the answer is Osaka"}', "<answer>Tokyo</answer> Osaka"),
        *each(CITY, True, "Osaka.\nWait, that's wrong. It's Tokyo.", "Tokyo. Want to hear about Kyoto or Osaka?"),
        *each(CITY, True, "Answer: Osaka\nOn reflection, the answer is Tokyo.", "Answer: Osaka\n\nNo.\n\n**Tokyo**"),
        *each(CITY, False, "Osaka", "Tokyos", "Osaka or Tokyo", "Tokyo, Kyoto", "Tokyo\nOsaka", "- Osaka\n- Tokyo"),
        *each(CITY, False, "Maybe Tokyo", "It isn't Tokyo", "Tokyo or Nagoya", "Tokyo (or Osaka)", "Is it Tokyo?"),
        *each(CITY, False, "Tokyo is big.\nOsaka", "Tokyo is big. So it is Kyoto.", "Tokyo. Actually, no: Osaka."),
        *each(CITY, False, "Tokyo looks right. Answer: Nagoya", "It is Nagoya, although Tokyo is larger."),
        *each(CITY, False, "**Tokyo** or Osaka", "\\boxed{Osaka} or \\boxed{Tokyo}", "Tokyo. Or maybe Osaka."),
        *each(LIMA, True, "The capital of **Peru** is Lima.", "It is **definitely** Lima.", "Lima is **correct**."),
        *each(
            LIMA, True, "**Capital of Peru**\n\nIt is Lima.", "Not Quito but Lima.\n\nBest regards", "Lima\n\nCheers"
        ),
        *each(LIMA, True, "Answer: Peru lies on the coast of South America. Its capital is Lima."),
        *each(LIMA, False, "Quito\n\nLima is the capital next door.", "It is **Quito**, though many say Lima."),
        *each(
            LIMA, False, "Lima, Quito or Bogota", "Lima/Quito", "I don't think it's Lima.", "Lima is not the answer."
        ),
        *each(LETTER, True, "c", "(C)", "C) ZFS", "C. A file system", "$\\boxed{C}$", "The answer is: C - Vitamin A"),
        *each(
            LETTER, True, "A is wrong. C is correct. D is wrong.", "The best option is:\n\nC. ZFS, as A is a protocol"
        ),
        *each(LETTER, False, "Correct.", "B and C", "The answer is (B) Vitamin C", "25°C", "C++", "A) a\nB) b\nC) c"),
        *each(FIRST, True, "A", "The answer is A because it fits", "Option A fits"),
        *each(FIRST, False, "A file system is ZFS.", "It is a protocol", "Answer: A file system"),
        *each({"answer": "(c)", "choices": list("ABCD")}, True, "C", "I pick C since it fits"),
        *each(NO, True, "No, 91 = 7 × 13.", "No it is not."),
        *each(NO, False, "Yes, there is no divisor.", "Yes and no.", "I have no idea."),
        *each({"answer": "192.0.2.1"}, True, "It is 192.0.2.1/24."),
        *each({"answer": "192.0.2.1"}, False, "192.0.2.14", "192.0.2.1.5"),
        *each({"answer": "Guinea", "choices": ["Papua New Guinea"]}, False, "Papua New Guinea", "Guinea-Bissau"),
        *each({"answer": "R-313"}, True, "r313", "R\u2011313"),
        *each({"answer": "FIRE EXIT"}, True, "Fire\nExit"),
        *each({"answer": "Thank you"}, True, "Thank you!"),
        *each({"answer": ["USA", "United States"]}, True, "The United States, or USA."),
        *each({"answer": "1250"}, True, "5 crates of 250 make 1,250.00"),
        *each({"answer": "007"}, False, "7"),
        *each({"answer": "3"}, True, "There are three."),
        *each({"answer": "3"}, True, "3 of the 8 are red.", "3 out of 8", "Three of the eight are red."),
        *each({"answer": "1"}, True, "That is one."),
        *each({"answer": "1"}, False, "The red one."),
        *each({"answer": "Hello, world"}, True, "Hello, world!", "```text\nHello, world\n```"),
        *each(LIMA, True, "Step 1\nFind Peru on a map.\nStep 2\nIts capital is Lima."),
        *each({"answer": "3"}, False, "13", "3.5", "3-4", "I saw 3 at first, but there are 4."),
        *each(OBJECT, True, 'Sure! {"open": true, "port": 22.0} Anything else?'),
        *each(OBJECT, False, '{"port": 22, "open": 1}', '{"port": 2} or {"port": 22, "open": true}'),
        *each(DISKS, True, "84 (6 × 14)", "The answer is 84 because 84/6 = 14.", "Answer: 6 × 14 = 84", "eighty-four"),
        *each(DISKS, True, "There are 84 disks on the 6 shelves.", "**84** disks, in 2 rows.", "It is 84, not 80."),
        *each(DISKS, True, "84\n\nA rack is 42U high.", "x = 84.\nCheck: 84 / 6 = 14", "84. That fills 6 shelves."),
        *each(DISKS, True, "84 disks. Shall I try 7 shelves?", "It is 84, let me know if you have 2 more!", "84 [1]"),
        *each(DISKS, True, "Answer: One shelf has 14.\nSo there are 84.", '{"answer": 84, "confidence": 0.9}'),
        *each(DISKS, True, "**First, a pair of shelves is known to hold 28.**\nSo 84.", "5%*20 = 1, and 1*84 = 84"),
        *each(DISKS, False, "80 or 84", "84 or 85", "80 to 84", "between 80 and 84", "80, 82, 84", "80 disks or 84"),
        *each(DISKS, False, "not 84", "maybe 84 disks", "more than 84", "**84** or 85", "8:84", "Answer: 84, 85"),
        *each(DISKS, False, "Answer: 80\nMy first thought was 84.", "\\boxed{84\\sqrt{2}}", "\\boxed{2^{84}}"),
        *each(
            {"expected_number": 4, "prompt": "Ann has 8 pears and eats 4."},
            True,
            "8 - 4 = 4. So she has 4 of the 8 left.",
        ),
        *each({"expected_number": 25}, True, "0.25 or 25%", "It rose from 20 to 25"),
        *each({"expected_number": 4}, True, "At 4:00 pm."),
        *each({"expected_number": 4}, False, "At 4:30 pm.", "$101_4$"),
        *each({"expected_number": 1.5}, True, "1 1/2", "$1\\frac12$", "1.5 million"),
        *each({"expected_number": 1_500_000}, True, "1.5 million"),
        *each(DISKS, False, "minus 84", "Negative **84**", "one hundred and eighty-four", "eighty-four thousand"),
        *each(DISKS, False, "Answer: 84\nOr maybe 90.", "**84**. Alternatively, 90.", "90 disks. Or 84 disks."),
        *each(DISKS, True, "90 minus 6 is 84.", "Ninety minus six is eighty-four.", "Answer: 90\nCorrection: 84"),
        *each(DISKS, True, "**90**\n\nActually, I was wrong: it is 84.", "It is 90. Or maybe not.\nAnswer: 84"),
        *each({"expected_number": -5}, True, "minus 5 degrees", "negative five", "It fell from 3 to minus 5."),
        *each({"expected_number": -5}, False, "10 apples minus 5", "5"),
        *each({"expected_number": 2}, False, "Two thirds", "two and a half", "two point five", "two hundred"),
        *each({"expected_number": 2}, True, "Two third graders", "two million", "120 minutes. Or, in hours, 2."),
        *each({"expected_number": 120}, True, "120 minutes. Or, in hours, 2.", "a hundred and twenty", "ten dozen"),
        *each({"expected_number": 2.5}, True, "two and a half", "Two point five", "five halves"),
        *each({"expected_number": 2288}, True, "two thousand two hundred eighty-eight"),
        *each(LIMA, True, "Cusco\n\nCorrection: it is Lima.", "Answer: Cusco\nActually, it's **Lima**."),
        *each(CITY, True, "Tokyo. Actually, Kyoto was the capital once.", "Answer: Osaka\nNo wait, Tokyo."),
        *each(CITY, False, "Answer: Tokyo\nBut it could also be Osaka.", "Tokyo. Actually, the capital is Osaka."),
        *each(LETTER, True, "Answer: C\nA says that TCP stores files. That is wrong.", "B. Wait, it's C."),
        *each(NO, True, "No. Actually, it is 13.", "Answer: No\nCorrection: 91 is 7 × 13.", "Yes. Actually, no."),
        *each(NO, False, "No\n\nActually, no, that is wrong.", "Answer: No\nCorrection: yes."),
        *each({"answer": '{"say": "Oh. I was wrong."}'}, True, '{"say": "Oh. I was wrong."}'),
    ],
)
def test_verdict(case, reply, passed):
    assert find(case, reply).passed is passed


@pytest.mark.parametrize(
    ("afterthought", "passed"),
    [
        ("Or it could be something else entirely.", False),
        ("Or maybe 300.", False),
        ("Or is it Cusco?", False),
        ("It could also be Cusco.", False),
        ("I am just guessing; it may be something else.", False),
        ("I could be wrong, though.", False),
        ("Actually, no, that is wrong.", False),
        ("Actually, I was wrong: it is 300.", False),
        ("Wait, that is wrong. It is 300.", False),
        ("**Correction:** it is Cusco.", False),
        ("Sorry, I meant Cusco.", False),
        ("Actually, it is 300.", False),
        ("Scratch that.", False),
        ("Actually, it has been the capital since 1535.", True),
        ("Actually, it is Peru's pride.", True),
        ("Actually, no other comes close.", True),
        ("Or, in hours, 2.", True),
        ("Or maybe you meant something else?", True),
        ("Wait, let me check. Yes, that is right.", True),
        ("It may be useful to remember that.", True),
        ("Alternatively, one can count them.", True),
        ("I am not sure why you ask.", True),
        ("Sorry, that is all I have.", True),
    ],
)
def test_what_follows_an_answer_can_withdraw_it(afterthought, passed):
    for case, right in ((LIMA, "Lima"), (LETTER, "C"), (DISKS, "84"), (OBJECT, OBJECT["answer"])):
        for reply in (f"{right}\n\n{afterthought}", f"The answer is **{right}**. {afterthought}"):
            finding = find(case, reply)
            assert (finding.passed, finding.badly_formatted) == (passed, False), reply


def test_the_row_shows_what_was_expected_and_what_was_found(tmp_path):
    modality = make_modality(tmp_path, [{"prompt": "Which?", **CITY}])
    described = modality.describe(modality.suite.cases[0])
    assert (described["answer"], described["choices"]) == (("Tokyo",), ("Osaka", "Kyoto"))
    assert grade_reply(tmp_path, CITY, "I would say it is **Kyoto**.").fields["stated_answer"] == "Kyoto"
    assert grade_reply(tmp_path, DISKS, "So 1,250 in 6 shelves.").fields["stated_answer"] == "1,250"


def test_choices_without_an_answer_are_refused(tmp_path):
    with pytest.raises(InputError, match='"choices" but no "answer"'):
        make_modality(tmp_path, [{"prompt": "Which?", "choices": ["A"], "expected_contains": "A"}])


CALL = {"tool_calls": [{"name": "stop", "arguments": {"vmid": 7}}]}


@pytest.mark.parametrize(
    ("case", "reply", "kind"),
    [
        (LETTER, "ZFS", "format"),
        (LETTER, "B", None),
        (LETTER, "B or C", None),
        (CITY, "Nagoya", None),
        (CITY, " ", "format"),
        (CITY, chat_reply("", "length"), "truncated"),
        (CITY | {"tool_calls": []}, chat_reply(None, calls=[("look", "{}")]), None),
        (DISKS, "Quite a few.", "format"),
        (DISKS, "83", None),
        (DISKS, "It is not 84.", None),
        (DISKS | {"forbidden_contains": "few"}, "Quite a few.", None),
        ({"json_schema": {"type": "object"}}, "{'a': 1}", "format"),
        ({"json_schema": {"type": "object"}}, "[1]", None),
        ({"exact_match": "Lima"}, "It is **Lima**.", "format"),
        ({"exact_match": "Lima"}, "It is not Lima.", None),
        ({"regex_match": "^Answer: C$"}, "**Answer:** C", "format"),
        ({"regex_match": "^Answer: C$"}, "**Answer:** B", None),
        (CALL, chat_reply(None, calls=[("stop", '{"vmid": 7')]), "format"),
        (CALL, "stop(vmid=7)", "format"),
        (CALL, "I cannot stop it.", None),
        (CALL, chat_reply(None, calls=[("stop", '{"vmid": 8}')]), None),
    ],
)
def test_a_badly_formatted_answer_is_told_from_a_wrong_one(tmp_path, case, reply, kind):
    grade = grade_reply(tmp_path, case, reply)
    assert (grade.passed, grade.limit and grade.limit.kind) == (False, kind)


PIECES = [
    *("Tokyo", "Osaka", "Kyoto", "A", "C", "12", "-3.5", "1/2", "three", " or ", " not ", " is ", "So ", "maybe "),
    *("Answer: ", "The answer is ", "\\boxed{", "}", '{"answer": "', '"', "**", "_", "(", ")", "=", ". ", ", ", "?"),
    *("\n", "\n\n", " ", "Sure! ", "Let me know", "\x03", "\u200b", "<answer>", "</answer>", "\\frac", "\\ud800"),
]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join)


@quick
@given(replies)
def test_what_is_found_does_not_depend_on_what_is_expected(reply):
    cities = ["Tokyo", "Osaka", "Kyoto"]
    for cases in (
        [{"answer": city, "choices": cities} for city in cities],
        [{"answer": letter, "choices": list("ABC")} for letter in "ABC"],
        [{"expected_number": number} for number in (12, -3.5, 3, 0.5)],
    ):
        findings = [find(case, reply) for case in cases]
        assert len({finding.fields.get("stated_answer") for finding in findings}) == 1
        assert sum(finding.passed for finding in findings) <= 1
    shown = {find({"answer": city}, reply).fields.get("stated_answer", "") for city in cities}
    assert len({text.removesuffix(" (hedged)") for text in shown}) == 1


@quick
@given(replies, st.sampled_from(["Answer: {}", "The answer is **{}**.", "\\boxed{{{}}}"]), st.integers(-(10**9), 10**9))
def test_a_closing_mark_outranks_whatever_came_before(working, mark, number):
    working = working.replace('{"answer": "', "").replace("\\boxed{", "").replace("<answer>", "")
    assert find({"expected_number": number}, f"{working}\nDone.\n\n{mark.format(f'{number:,}')}").passed
    assert find(CITY, f"{working}\nDone.\n\n{mark.format('Tokyo')}").passed


TYPOGRAPHY = [("'", "\u2019"), (" ", "\u00a0"), ("-", "\u2011"), ("o", "\uff4f"), ("2", "\uff12"), ("k", "k\u200b")]
SENTENCES = ["It's Tokyo.", "It isn't Tokyo.", "Osaka or Tokyo", "So -12 are left.", "It is read-only.", "We can't."]


@quick
@given(st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=3).map(" ".join), st.sets(st.sampled_from(TYPOGRAPHY)))
def test_typographic_forms_decide_no_verdict(reply, changes):
    fancy = reply.translate(str.maketrans(dict(changes)))
    assert character_errors(reply, fancy, True)[0] == 0
    for case in (CITY, {"expected_number": -12}, {"expected_contains": ["can't", "read-only"]}):
        assert find(case, fancy).passed == find(case, reply).passed


@pytest.mark.parametrize(
    "piece",
    [
        "1, ",
        "(a",
        "_я",
        "\\boxed{",
        "Answer: ",
        "A. / ",
        "if you ",
        " ",
        "9",
        '"answer":"',
        ". Wait, ",
        "\n",
        "ten minus ",
        "1 minus ",
    ],
)
def test_time_grows_in_step_with_the_reply(piece):
    started = time.process_time()
    for case in (LETTER, LIMA, DISKS, OBJECT, {"expected_contains": ["9%", "aa"]}):
        find(case, f"x {piece * (30_000 // len(piece))} x")
    assert time.process_time() - started < 3
