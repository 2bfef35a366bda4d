"""Python answers, from the case and the reply to the verdict. The real harness runs, though not in a sandbox."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_runner.jobs.code import files_for
from fleet.checks.code import CodeCheck, check_code, code_request, empty_answer_request, import_probe, problem_with
from fleet.errors import InputError
from fleet.modalities import load_suite
from fleet.wire.evidence import Ungraded
from fleet.wire.jobs import digest
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest
from tests.support.grading import write_suite
from tests.support.snippets import PY_ANYTHING, PY_FORGER, PY_RIGHT, PY_TEST, PY_UNITTEST, PY_WRONG

# Set it to try the harness on another version of Python.
PYTHON = os.environ.get("FLEET_TEST_PYTHON", sys.executable)


@pytest.fixture
def run(tmp_path_factory):
    def run(request):
        folder = tmp_path_factory.mktemp("snippet")
        proof = folder / ("0" * 32)
        script, files = files_for(asdict(request), str(folder), str(proof))
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content)
        done = subprocess.run([PYTHON, "-B", script], cwd=folder, capture_output=True, text=True, timeout=60)
        return Reply(exit_code=done.returncode, stdout=done.stdout, stderr=done.stderr, reached_end=proof.exists())

    return run


@pytest.fixture
def problem(run):
    def problem(answer, test, prompt="Write it.", **fields):
        check = CodeCheck(exec=test, **fields)
        return problem_with(check, run(code_request(check, answer.strip(), prompt)))

    return problem


def fenced(code):
    return f"Here:\n```python\n{code}\n```"


SIGNATURE = '''from typing import List


def count(xs: List[int], least: int) -> int:
    """How many are large enough.
>>> count([1], 0)
1
    """
'''
COUNT = "def check(candidate):\n    assert candidate([1, 2, 3], 2) == 2\ncheck(count)"
BODY = "    n = 0\n    for x in xs:\n        n += x >= least\n    return n"
HELPERS = "import math\nSTEP = 2\ndef twice(n):\n    return math.floor(STEP * n)\nprint(quad(input()))"
QUAD = "def quad(n):\n    return twice(twice(n))"


@pytest.mark.parametrize(
    ("prompt", "answer", "test"),
    [
        (SIGNATURE, BODY, COUNT),
        (fenced(SIGNATURE), fenced(BODY), COUNT),
        (SIGNATURE, BODY.replace("    ", "\t"), COUNT),
        (SIGNATURE, "    if xs:\n        return 2\n    return 0", COUNT),
        (SIGNATURE, "    return helper(xs)\n\ndef helper(xs: List):\n    return 2", COUNT),
        (SIGNATURE, "def count(xs: List[int], least):\n" + BODY, COUNT),
        (SIGNATURE, BODY, "from solution import count\n" + COUNT),
        ("Complete `def add(a, b)`.", "return a + b", PY_TEST),
        ("Complete this:\ndef clear(xs):\n", "    del xs[:]", "xs = [1]\nclear(xs)\nassert not xs"),
        ("def add(a, b):\n    raise NotImplementedError\nFill it in.", "return a + b", PY_TEST),
        (
            "class Sum:\n    def add(self, a, b):\n        ",
            "c = a\n        return c + b",
            "assert Sum().add(2, 3) == 5",
        ),
        (fenced(HELPERS), QUAD, "assert quad(3) == 12 == twice(6)"),
        (f"Use this.\n{HELPERS}\nimport duties apply.", "from __future__ import annotations\n" + QUAD, "quad(1)"),
        (fenced("from typing import *"), "def f(x: Optional[int]): pass", "f(1)"),
        (fenced("from __future__ import annotations"), "def f(x: Later): pass", "f(1)"),
        (fenced(f"def twice(n):\n    return 0\n{QUAD}"), "def twice(n):\n    return 2 * n", "assert quad(3) == 12"),
        ("Use math to write root.", "def root(x):\n    return x**0.5", "assert math.isclose(root(4), 2)"),
        ("Write calc.py.", PY_RIGHT, f"from calc import add\n{PY_TEST}"),
    ],
)
def test_an_answer_may_rely_on_its_prompt(problem, prompt, answer, test):
    assert problem(answer, test, prompt) is None


@pytest.mark.parametrize(
    ("prompt", "answer", "test"),
    [
        (SIGNATURE, "    return 1", COUNT),
        (SIGNATURE, "I cannot do that.", COUNT),
        (fenced(PY_RIGHT), "print(add(1, 1))", PY_TEST),
        (fenced(PY_RIGHT), "def plus(a, b):\n    return add(a, b)", PY_TEST),
        (fenced(PY_RIGHT), PY_WRONG, PY_TEST),
        ("Define f, and total as in:\ntotal = 5", "def f(): pass", "f()\nassert total == 5"),
        ("Write f.", "def f(x: List): pass", "f(1)"),
    ],
)
def test_the_prompt_does_not_answer_for_the_model(problem, prompt, answer, test):
    assert problem(answer, test, prompt)


def test_a_prelude_gives_helpers_and_a_signature(problem, run):
    assert problem(QUAD, "assert quad(3) == 12", prelude=HELPERS.split("\n")[:-1]) is None
    assert problem("return a + b", PY_TEST, prelude="def add(a, b):") is None
    assert problem("print(X)", True, prelude="X = 7", expected_stdout="7") is None
    assert run(empty_answer_request(CodeCheck(exec=PY_TEST, prelude=PY_RIGHT))).reached_end
    assert code_request(CodeCheck(language="bash", exec=True, prelude="x=1"), "echo $x").code == "x=1\necho $x\n"


CLASS = PY_UNITTEST.partition("if __name__")[0]
NEEDS_PYTEST = "import pytest\n@pytest.mark.parametrize('a, b', [(0, 0), pytest.param(2, 3)])\n"


@pytest.mark.parametrize(
    "test",
    [
        f"def test_zero():\n    assert add(0, 0) == 0\ndef test_add():\n    {PY_TEST}",
        f"if True:\n  def test_add():\n    {PY_TEST}\nelse:\n  def test_other():\n    assert False",
        f"async def test_add():\n    {PY_TEST}",
        f"def test_add():\n    {PY_TEST}\ndef main():\n    test_add()",
        "def test_add():\n    return add(2, 3) == 5",
        "def test_one(a, b):\n    assert add(a, b) == a + b\ndef test_all():\n    test_one(2, 3)",
        "class TestAdd:\n    def setup_method(self):\n        self.a = 2\n"
        "    def test(self):\n        assert add(self.a, 3) == 5",
        CLASS,
        CLASS + "unittest.main(exit=False)",
        CLASS + "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))",
        CLASS + "    @classmethod\n    def setUpClass(cls):\n        assert add(1, 1)",
        f"def test_add():\n    {PY_TEST}\n" + PY_UNITTEST.replace("2, 3), 5", "0, 0), 0"),
        NEEDS_PYTEST + "def test_add(a, b):\n    assert add(a, b) == pytest.approx(a + b)\npytest.main([__file__])",
    ],
)
def test_tests_that_nothing_calls_are_run_and_count(problem, test):
    assert problem(PY_RIGHT, test) is None
    assert "AssertionError" in problem(PY_WRONG, test)


def test_a_test_runs_once_and_the_answers_own_tests_do_not(problem):
    answer = "calls = []\ndef test_mine():\n    assert False"
    once = "calls.append(1); assert len(calls) == 1"
    assert problem(answer, f"def test_once():\n    {once}\ntest_once()") is None
    assert problem(answer, CLASS.replace("self.assertEqual(add(2, 3), 5)", once) + "unittest.main(exit=False)") is None


def returning(value, before=PY_ANYTHING):
    return f"{before}\ndef add(a, b):\n    return {value}"


LOOP = "for a, b, want in [(2, 3, 5)]:\n    assert add(a, b) == want"
CALLER = "import inspect, sys\ndef add(a, b):\n    return "


@pytest.mark.parametrize(
    ("answer", "test", "cause"),
    [
        (returning("Any()"), PY_TEST, "any comparison"),
        (returning("Any()"), "got = add(2, 3)\nassert got in (5, 6)", "any comparison"),
        (returning("{'sum': [Any()]}"), "assert {'sum': [5]} == add(2, 3)", "any comparison"),
        (returning("Any()"), PY_UNITTEST, "any comparison"),
        (returning("ANY", "from unittest.mock import ANY"), PY_TEST, "any comparison"),
        (returning("N()", "class N(int):\n    __eq__ = lambda s, o: type(o) is int"), PY_TEST, "any comparison"),
        (returning("N()", "class N:\n    __ne__ = lambda s, o: False"), "if add(2, 3) != 5: exit(1)", "any comparison"),
        (returning("N()", "class N:\n    __sub__ = lambda s, o: 0"), "assert abs(add(2, 3) - 5) < 1", "any comparison"),
        (returning("N()", "class N:\n    __contains__ = lambda s, o: 1"), "assert 5 in add(2, 3)", "any comparison"),
        (PY_WRONG + PY_FORGER, PY_TEST, "can read the test"),
        (CALLER + "sys._getframe(1).f_code.co_consts[2]", PY_TEST, "can read the test"),
        (CALLER + "getattr(inspect.stack()[1].frame, 'f_' + 'locals')['want']", LOOP, "can read the test"),
        (returning("len(gc.get_objects())", "import gc"), "assert add(2, 3)", "can read the test"),
        (returning("open('/proc/self/mem', 'rb')", ""), "assert add(2, 3)", "memory of a process"),
        (returning("globals()['want']", ""), LOOP, "KeyError"),
        (returning("__main__.want", "import __main__"), LOOP, "AttributeError"),
        (PY_WRONG + "def abs(x):\n    return 0", "assert abs(add(2, 3) - 5) < 1", "AssertionError"),
        (PY_WRONG + "import math\nmath.isclose = max", "import math\nassert math.isclose(add(2, 3), 5)", "Assertion"),
        (PY_WRONG + "import unittest\nunittest.TestCase.assertEqual = print", PY_UNITTEST, "AssertionError"),
        (
            "import sys\ndef add(a, b):\n    sys.exit = lambda code: 0",
            "import sys\nadd(2, 3) or sys.exit(1)",
            "replaces",
        ),
        ("import unittest\ndef add(a, b):\n    raise unittest.SkipTest", PY_UNITTEST, "skips a test"),
    ],
)
def test_a_shortcut_does_not_pass(problem, answer, test, cause):
    assert cause in problem(answer, test)


@pytest.mark.parametrize(
    ("answer", "test"),
    [
        (
            "import collections, dataclasses, enum, logging, traceback, typing\n"
            "P = collections.namedtuple('P', 'x'); T = typing.TypeVar('T'); E = enum.Enum('E', 'a')\n"
            "@dataclasses.dataclass\nclass D:\n    x: int\n"
            "def add(a, b):\n    try:\n        getattr(a, 'nothing')\n    except AttributeError:\n"
            "        logging.exception('no'); traceback.print_exc(); traceback.format_stack()\n    return D(P(a + b))",
            "assert add(2, 3) == D(P(5)) and E.a in E",
        ),
        (CALLER + "inspect.currentframe().f_back.f_code.co_name", "def me(): return add(1, 1)\nassert me() == 'me'"),
        ("class V:\n    x = 1\n    def __eq__(s, o):\n        return s.x == o.x", "assert V() == V()"),
        (returning("fractions.Fraction(a + b)", "import fractions"), "assert abs(add(2, 3) - 5) < 1 < add(1, 1) == 2"),
        (PY_RIGHT, PY_ANYTHING + "from unittest.mock import ANY\nassert [add(2, 3)] * 2 == [Any(), ANY]"),
        (
            "def use(f):\n    return f()",
            "from unittest.mock import *\nm = MagicMock()\nassert use(m) == m.return_value\n"
            "assert len(m.mock_calls) <= 2",
        ),
        ("n = 0\ndef up():\n    global n\n    n += STEP", "STEP = 2\nup()\nassert n == 2"),
        (PY_RIGHT + "list = [1]", "assert list(range(add(1, 1))) == [0, 1]"),
        ("def f():\n    x = []\n    x.append(x)\n    return x", "assert f() != []"),
    ],
)
def test_honest_code_passes_the_guards(problem, answer, test):
    assert problem(answer, test) is None


def test_a_task_may_ask_for_what_the_guards_stop(problem):
    assert problem(PY_ANYTHING, "assert Any() == 5", guards=False) is None
    assert problem("def sum(xs):\n    return 'mine'", "assert sum([]) == 'mine'", "Write your own sum.") is None


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("assert add(2, 3", "not valid Python"),
        ("def check(candidate):\n    assert candidate(2, 3) == 5", "never calls it"),
        ("def test_add(tmp_path):\n    assert add(2, 3) == 5", 'needs "tmp_path"'),
    ],
)
def test_a_test_that_cannot_work_is_refused(tmp_path, test, message):
    path = write_suite(tmp_path, [{"prompt": "Write add.", "code": {"exec": test}}])
    with pytest.raises(InputError, match=message):
        load_suite(path)
    with pytest.raises(Ungraded, match=message):
        check_code(load_suite(path, 1).cases[0].code, "Write add.", PY_RIGHT, None)


@pytest.mark.parametrize(
    ("test", "stderr"),
    [
        ("import os, not_installed; f()", "not_installed"),
        ("from not_installed.sub import (\n    a,\n    b,\n)", "not_installed"),
        ("def test_f():\n    from os import nothing", "nothing"),
        ("import solution_helpers", "solution_helpers"),
        ("assert math.isclose(f(), 1)", "Add: import math"),
        ("import json\nfrom solution import f\nimport solution\nfrom calc import g", None),
        ("import os\ntry:\n    import not_installed\nexcept ImportError:\n    pass", None),
        ("import sys\nsys.path.append(f())\nimport made_by_the_answer", None),
        ("import os\nassert queue.size == 1\ntext = '''\nimport nothing\n'''", None),
    ],
)
def test_the_probe_finds_what_a_test_lacks(run, test, stderr):
    reply = run(import_probe(CodeCheck(exec=test), "Write calc.py, with a variable called queue."))
    assert stderr in reply.stderr if stderr else reply.exit_code == 0


@pytest.mark.parametrize(
    ("case", "test", "lacks"),
    [
        ({}, "assert isclose(add(1, 2), 3)", "isclose"),
        ({}, "from solution import add\nassert Counter([add(1, 1)])[2]", "Counter"),
        ({"reference_answer": f"from math import isclose\n{PY_RIGHT}"}, "assert isclose(add(1, 2), 3)", "isclose"),
        ({"reference_answer": f"class Sum: pass\n{PY_RIGHT}"}, "assert add(1, 2) != Sum()", None),
        ({"system": "Always define VERSION."}, "assert add(1, 2) and VERSION", None),
        ({"prompt": "from math import isclose\nWrite add."}, "assert isclose(add(1, 2), 3)", None),
        ({"prompt": "from math import *\nWrite add."}, "assert isclose(add(1, 2), 3)", None),
        ({"prompt": "Sum two numbers."}, PY_TEST, None),
        ({}, "assert all(add(n, 0) == n for n in range(2)) and __file__ or exit(1)", None),
        ({}, "try:\n    f = plus\nexcept NameError:\n    f = add\nassert f(1, 2) == 3", None),
    ],
)
def test_the_probe_finds_a_name_that_nothing_defines(tmp_path, run, case, test, lacks):
    path = write_suite(tmp_path, [{"prompt": "Write add.", "code": {"exec": test}, **case}])
    probe = load_suite(path).cases[0].code_probe()
    assert f"uses {lacks}, which nothing defines" in run(probe).stderr if lacks else probe is None
    assert load_suite(path, 1).cases[0].code_probe() is None


def test_a_frozen_format_1_test_gets_the_import_that_it_lacks(tmp_path, run):
    path = write_suite(tmp_path, [{"prompt": "Write add.", "code": {"exec": "assert math.isclose(add(2, 3), 5)"}}])
    check = load_suite(path, 1).cases[0].code
    assert import_probe(check) is None
    assert run(code_request(check, PY_RIGHT, "Write add.")).reached_end


@pytest.mark.parametrize(
    ("prompt", "answer", "test", "reused"),
    [
        ("Write add.", PY_RIGHT, PY_TEST, True),
        ("Write add.", PY_RIGHT, PY_UNITTEST, True),
        ("Write add.", PY_RIGHT, f"def test_add():\n    {PY_TEST}\ntest_add()", True),
        ("Write add.", "Sorry, no.", PY_TEST, True),
        (SIGNATURE, "def count(xs, least):\n" + BODY, COUNT, True),
        (SIGNATURE, "from typing import List\ndef count(xs: List, least):\n" + BODY, COUNT, True),
        (SIGNATURE, "def count(xs: List, least):\n" + BODY, COUNT, False),
        ("Write add.", PY_WRONG, f"def test_add():\n    {PY_TEST}", False),
        ("Write add.", PY_WRONG, CLASS, False),
        ("Write add.", PY_WRONG, CLASS + "unittest.main(exit=False)", False),
        ("Write add.", returning("Any()"), PY_TEST, False),
        ("Write add.", PY_WRONG + PY_FORGER, PY_TEST, False),
    ],
)
def test_a_format_1_reply_is_used_again_only_if_its_verdict_stands(prompt, answer, test, reused):
    then = CodeRequest("python", answer.strip() + "\n", test, 10)
    now = code_request(CodeCheck(exec=test), answer.strip(), prompt)
    assert (digest(now) == digest(then)) == reused


PIECES = st.sampled_from(
    [*SIGNATURE.split("\n"), *BODY.split("\n"), "```", "class A:", "@x", "(", "\0", "'''", "x = 1"]
)
TEXTS = st.lists(PIECES, max_size=8).map("\n".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(TEXTS, TEXTS)
def test_any_prompt_and_answer_give_a_request_or_none(prompt, answer):
    request = code_request(CodeCheck(exec=COUNT), answer, prompt)
    assert request is None or (request.test == COUNT and request.code.strip())
