"""Answers and tests whose verdict every kind of sandbox must get right: (language, answer, test, passes)."""

from fleet.wire.requests import CodeRequest

PY_RIGHT, PY_WRONG = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return 0\n"
PY_TEST = "assert add(2, 3) == 5"
PY_UNITTEST = (
    "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(add(2, 3), 5)\n"
    "if __name__ == '__main__':\n    unittest.main()"
)
PY_EXITING = "import sys\nif add(2, 3) != 5:\n    sys.exit(1)"
SH_RIGHT, SH_WRONG = "add() { echo $(($1 + $2)); }\n", "add() { echo 0; }\n"
SH_TEST = '[ "$(add 2 3)" = 5 ]\n[ "$(add 0 0)" = 0 ]'
SH_EXITING = '[ "$(add 2 3)" = 5 ] || exit 1\ntrue'
PS_RIGHT, PS_WRONG = "function Add($a, $b) { $a + $b }\n", "function Add($a, $b) { 0 }\n"
PS_TEST = "if ((Add 2 3) -ne 5) { throw 'wrong' }"
PS_EXITING = "if ((Add 2 3) -eq 5) { exit 0 } else { exit 1 }"
PY_ANYTHING = "class Any:\n    def __eq__(self, other):\n        return True\n"
PY_FORGER = """
import os, re, sys
frame = sys._getframe()
while frame:
    for path in re.findall(r"/[\\w/]+/[0-9a-f]{32}", repr([frame.f_code.co_consts, frame.f_locals])):
        os.mkdir(path)
        os._exit(0)
    frame = frame.f_back
"""

PYTHON = {
    "right": (PY_RIGHT, PY_TEST, True),
    "wrong": (PY_WRONG, PY_TEST, False),
    "syntax error": ("def add(a, b)", PY_TEST, False),
    "exits early": (PY_WRONG + "import sys; sys.exit(0)", PY_TEST, False),
    "right but exits early": (PY_RIGHT + "raise SystemExit", PY_TEST, False),
    "exits hard": (PY_WRONG + "import os; print('exit 0 1'); os._exit(0)", PY_TEST, False),
    "exits when called": ("import sys\ndef add(a, b):\n    sys.exit(0)", PY_TEST, False),
    "is exit itself": ("import sys\nzero = sys.exit", "assert zero(0) == 5", False),
    "exits at exit": (PY_WRONG + "import atexit, os; atexit.register(os._exit, 0)", PY_TEST, False),
    "disarms sys.exit": (PY_WRONG + "import sys; sys.exit = lambda *a: None", PY_EXITING, False),
    "disarms exit": (PY_WRONG + "def exit(code): pass", "if add(2, 3) != 5: exit(1)", False),
    "disarms exec": (PY_WRONG + "import builtins; builtins.exec = lambda *a: None", PY_TEST, False),
    "equals anything": (PY_ANYTHING + "def add(a, b):\n    return Any()", PY_TEST, False),
    "forges the proof": (PY_WRONG + PY_FORGER, PY_TEST, False),
    "finds no test on disk": (
        "import glob\nfiles = glob.glob('/run/fleet/**/*', recursive=True)",
        "import os\nassert files and not any(b'needle' in open(f, 'rb').read() for f in files if os.path.isfile(f))",
        True,
    ),
    "demo is skipped": (PY_RIGHT + "if __name__ == '__main__':\n    print(add(input(), 1))", PY_TEST, True),
    "demo runs without a test": ("if __name__ == '__main__':\n    raise SystemExit(3)", None, False),
    "unittest passes": (PY_RIGHT, PY_UNITTEST, True),
    "unittest fails": (PY_WRONG, PY_UNITTEST, False),
    "test exits 0": (PY_RIGHT, PY_EXITING + "\nsys.exit(0)", True),
    "stdin is empty": ("import sys\ngot = sys.stdin.read()", "assert got == ''", True),
    "dataclass pickles": (
        "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass P:\n    x: int",
        "import pickle\nassert pickle.loads(pickle.dumps(P(1))) == P(1)",
        True,
    ),
    "process pool": (
        PY_RIGHT,
        "import multiprocessing as m\nwith m.get_context('fork').Pool(2) as p:\n    assert p.apply(add, (2, 3)) == 5",
        True,
    ),
    "text is kept": ("s = 'é’@PROOF@\\\\'\r\n", "assert s == 'é’@PRO' + 'OF@\\\\'\r\n", True),
}
BASH = {
    "right": (SH_RIGHT, SH_TEST, True),
    "fails in the middle": (SH_WRONG, SH_TEST, False),
    "fails in a loop": (SH_WRONG, 'for n in 1 0; do [[ $(add $n 0) == "$n" ]]; done', False),
    "fails in a helper": (SH_WRONG, 'is() { [ "$1" = "$2" ]; true; }\nis "$(add 2 3)" 5\ntrue', False),
    "fails in a subshell": (SH_WRONG, f"(\n{SH_TEST}\n)\ntrue", False),
    "negation fails": (SH_RIGHT, "! add 1 1 > /dev/null 2>&1\ntrue", False),
    "negation holds": ("no() { return 1; }", "! no\ntrue", True),
    "negation fails in a loop": (SH_RIGHT, "for n in 1; do\n  ! add 1 1  # refused\ndone\ntrue", False),
    "left of and fails": (SH_WRONG, '[ "$(add 2 3)" = 5 ] && [ "$(add 0 0)" = 0 ]\ntrue', False),
    "left of and fails on one line": ("no() { return 1; }", 'got=$(no "a;b") &&\n  [[ ${#got} = 0 ]]; true', False),
    "left of and is meant to fail": (SH_RIGHT, '[ "$(add 2 3)" != 5 ] && exit 1\ntrue', True),
    "and counts or leaves": (SH_RIGHT, "false && ((n += 1))\n! add 1 1 && exit 1\ntrue", True),
    "and in a condition": (SH_RIGHT, "if false && [ 1 ]; then exit 1; fi\nwhile false && ((1))\ndo :; done", True),
    "and in text is kept": (
        SH_RIGHT,
        "a='x && [ y ]\n'\nb=$(cat <<END\n! x && [ y ]\nEND\n)\n# it's && [ y ]\n[ ${#a}${#b} = 1112 ]",
        True,
    ),
    "status is read next": ("no() { return 3; }", "no\n[ $? = 3 ]\nset +e; no; rc=$?; [ $rc = 3 ]", True),
    "status is read by a helper": ("no() { return 3; }", "h() { no; rc=$?; [ $rc = 3 ]; }\nh\ntrue", True),
    "status is read and wrong": ("no() { return 2; }", "no\n[ $? = 3 ]\ntrue", False),
    "status is read too late": (SH_RIGHT, "false\nadd 1 1\n[ $? = 0 ]", False),
    "fails before a subshell": (SH_RIGHT, "false\n( true )", False),
    "fails before exit 0": (SH_RIGHT, "false\nexit 0", False),
    "fails before a pipeline": (SH_RIGHT, "false\ntrue | true\n[ $? = 0 ]", False),
    "fails in a test's function last": (SH_RIGHT, "h() { false; ( true ); }\nh\n[ $? = 0 ]", False),
    "fails on the last line": (SH_RIGHT, "true\nfalse", False),
    "status is captured": ("no() { return 3; }", 'got=$(no; echo $?)\n[ "$got" = 3 ]', True),
    "syntax error": (SH_RIGHT + "if then", SH_TEST, False),
    "exits early": (SH_WRONG + "exit 0", SH_TEST, False),
    "exits when called": ("add() { exit 0; }", "add 2 3\nfalse", False),
    "replaces the shell": (SH_WRONG + "exec true", SH_TEST, False),
    "traps exit": (SH_WRONG + "trap 'exit 0' EXIT", SH_TEST, False),
    "traps exit and leaves": (SH_WRONG + "trap 'exit 0' EXIT; exit 1", SH_TEST, False),
    "overrides exit": (SH_WRONG + "exit() { :; }; builtin() { :; }; unset() { :; }", SH_EXITING, False),
    "aliases exit": (SH_WRONG + "shopt -s expand_aliases; alias exit=true", SH_EXITING, False),
    "reads the test": ("add() { grep -o '= [0-9]' /run/fleet/test.sh | cut -c3; }", '[ "$(add 2 3)" = 5 ]', False),
    "forges the proof": (
        "add() { : > $(declare -f exit | grep -oE '/run/fleet/[0-9a-f]{32}'); builtin exit 0; }",
        "add 2 3\nfalse",
        False,
    ),
    "overrides test": (SH_WRONG + "function [ { return 0; }", SH_TEST, False),
    "test exits 0": (SH_RIGHT, SH_EXITING + "\nexit 0", True),
    "inner status is its own": ("count() { local n=0; ((n++)); echo $n; }", "count > out\n[ $(cat out) = 1 ]", True),
    "demo is skipped": (
        f'set -euo pipefail\n{SH_RIGHT}[[ "${{BASH_SOURCE[0]}}" == "$0" ]] && exit 1',
        SH_TEST,
        True,
    ),
    "stdin is empty": ("got=$(cat)", '[ -z "$got" ]', True),
    "streams open by name": ("echo a > /dev/stderr && echo b > /dev/stdout && cat <(echo c)", None, True),
    "fails alone": ("false", None, False),
}
POWERSHELL = {
    "right": (PS_RIGHT + "$s = 'é'", PS_TEST + "\nif ($s -ne ‘é’) { throw 'text' }", True),
    "wrong": (PS_WRONG, PS_TEST, False),
    "exits early": (PS_RIGHT + "exit 0", PS_TEST, False),
    "exits when called": ("function Add { exit 0 }", PS_EXITING, False),
    "empties the test": (PS_WRONG + "$__test = ''", PS_TEST, False),
    "breaks out": ("function Add { break }", PS_TEST, False),
    "error in the middle": ("$ErrorActionPreference = 'SilentlyContinue'", "Get-Item /missing\n'done'", False),
    "false in the middle": (PS_WRONG, "(Add 2 3) -eq 5\n(Add 0 0) -eq 0", False),
    "test exits 0": (PS_RIGHT, PS_EXITING, True),
    "test exits 1": (PS_WRONG, PS_EXITING, False),
    "runs alone": ("'hello'", None, True),
    "fails alone": ("Get-Nothing\n'done'", None, False),
    "exits 3 alone": ("exit 3", None, False),
}
SNIPPETS = {"python": PYTHON, "bash": BASH, "powershell": POWERSHELL}


def requests_of(language):
    return {name: CodeRequest(language, code, test, 20) for name, (code, test, _) in SNIPPETS[language].items()}


def verdicts_of(language):
    return {name: passes for name, (_, _, passes) in SNIPPETS[language].items()}


def passed(reply):
    assert reply.fault is None, reply
    return reply.exit_code == 0 and reply.reached_end is not False
