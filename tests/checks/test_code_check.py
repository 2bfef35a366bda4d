import pytest

from fleet.checks.code import CodeCheck, check_code
from fleet.checks.snippets import extract_code
from fleet.errors import InputError
from fleet.modalities import load_suite
from fleet.wire.evidence import Ungraded
from fleet.wire.reply import Fault, Reply
from tests.support.grading import grade_reply, write_suite
from tests.support.snippets import SNIPPETS

F = "def f(x):\n    return x"


def fenced(*blocks):
    return "".join(f"Some prose:\n```{tag}\n{code}\n```\n" for tag, code in blocks)


@pytest.mark.parametrize(
    ("language", "tested", "answer", "code"),
    [
        ("python", True, F, F),
        ("python", True, f"```Python\n{F}", F),
        ("python", True, f"```python\n{F}\n``` That is all.\nGoodbye.", F),
        ("python", True, f"Here it is: ```python\n{F}```", F),
        ("python", True, f"~~~py\n{F}\n~~~".replace("\n", "\r\n"), F),
        ("python", True, "1. Write:\n   ```python\n   def f(x):\n       return x\n   ```", F),
        ("python", True, fenced(("", F), ("", "Output: 3")), F),
        ("python", True, fenced(("bash", "pip install x"), ("python", F), ("text", "3")), F),
        ("python", True, fenced(("python", ">>> f(1)\n1"), ("python", F)), F),
        ("python", True, fenced(("python", F), ("python", "print(f(int(input())))")), F),
        ("python", True, fenced(("python", F), ("python", "from mine import f\nf(1)")), F),
        ("python", True, fenced(("python", F), ("python", "from mine import f\ndef test_f(): f(1)")), F),
        ("python", True, fenced(("python", "import os"), ("python", F)), f"import os\n\n{F}"),
        ("python", True, fenced(("python", F), ("python", "def g(): pass")), f"{F}\n\ndef g(): pass"),
        ("python", True, fenced(("python", "import os\ndef f(x) oops"), ("python", F)), f"import os\n\n{F}"),
        (
            "python",
            True,
            fenced(("python", 'def f():\n    """\n    ```\n    """')),
            'def f():\n    """\n    ```\n    """',
        ),
        ("python", False, fenced(("python", F), ("python", "print(f(1))"), ("", "1")), f"{F}\n\nprint(f(1))"),
        ("python", False, fenced(("python", "print(1)"), ("python", "print(2 - 1)")), "print(1)"),
        ("bash", False, "`echo hi`", "echo hi"),
        ("bash", False, fenced(("bash", "chmod +x a.sh\n./a.sh"), ("sh", "echo hi"), ("bash", "$ ./a.sh")), "echo hi"),
        ("bash", True, fenced(("bash", "f() {\n  echo\n}"), ("bash", "f one")), "f() {\n  echo\n}"),
        ("powershell", True, fenced(("pwsh", "function Get-A { 1 }"), ("pwsh", "Get-A")), "function Get-A { 1 }"),
    ],
)
def test_the_program_is_picked_out(language, tested, answer, code):
    assert extract_code(answer, language, tested) == code


@pytest.mark.parametrize(
    ("check", "reply", "problem"),
    [
        ({"exec": True}, Reply(exit_code=0), None),
        ({"exec": True}, Reply(exit_code=1, stderr="NameError"), "exit code 1: NameError"),
        ({"exec": "assert f(1)"}, Reply(exit_code=0, reached_end=True), None),
        ({"exec": "assert f(1)"}, Reply(exit_code=0, reached_end=False), "the code exited before"),
        ({"exec": "assert f(1)"}, Reply(exit_code=0), "the code exited before"),
        ({"expected_stdout": 12}, Reply(exit_code=0, stdout="12\r\n"), None),
        ({"expected_stdout": 12}, Reply(exit_code=0, stdout="112"), "wrong output"),
        ({"expected_stdout": 12}, Reply(exit_code=2, stdout="12"), "exit code 2"),
        ({"exec": True}, Reply(exit_code=0, fault=Fault(kind="deadline", message="late")), "timed out after 10 s"),
    ],
)
def test_verdict(tmp_path, check, reply, problem):
    grade = grade_reply(tmp_path, {"code": check}, F, lambda request: reply)
    assert grade.passed == grade.fields["code_validation_passed"] == (problem is None)
    assert (grade.fields["code_validation_error"] or "").startswith(problem or "")


@pytest.mark.parametrize(
    "answer", ["", "```python\n```", "```python\n# Your code here\n```", "```python\n>>> 1\n1\n```"]
)
def test_no_code_is_not_a_program_that_exits_cleanly(tmp_path, answer):
    assert not grade_reply(tmp_path, {"code": {"exec": True}}, answer, lambda request: Reply(exit_code=0)).passed


SH_FUNCTION = 'test_add() { [ "$(add 1 2)" = 3 ]; }'
PS_FUNCTION = "function Test-Add { if ((Add 1 2) -ne 3) { throw '}' } }"


@pytest.mark.parametrize(
    ("language", "test"),
    [
        ("bash", SH_FUNCTION),
        ("bash", f"# test_add isn't long\n{SH_FUNCTION}\nadd 1 1\nexit 0"),
        ("bash", "function check {\n  [ ${#1} = 3 ]\n}"),
        ("bash", f"{SH_FUNCTION}\nmain() ( test_add )"),
        ("powershell", PS_FUNCTION + "\nAdd 1 1"),
        ("powershell", "function Confirm-Sum($a) { (Add $a 0) -eq $a }"),
    ],
)
def test_a_shell_test_that_never_calls_its_function_is_refused(tmp_path, language, test):
    path = write_suite(tmp_path, [{"prompt": "Write add.", "code": {"language": language, "exec": test}}])
    with pytest.raises(InputError, match="never calls it"):
        load_suite(path)
    with pytest.raises(Ungraded, match="never calls it"):
        check_code(load_suite(path, 1).cases[0].code, "Write add.", "add", None)


@pytest.mark.parametrize(
    ("language", "test"),
    [
        ("bash", f"{SH_FUNCTION}; test_add"),
        ("bash", f'{SH_FUNCTION}\ngot="$(test_add)"'),
        ("bash", f'{SH_FUNCTION}\nfor t in $(compgen -A function test_); do "$t"; done'),
        ("bash", f'{SH_FUNCTION}\nfor t in add; do "test_$t"; done'),
        ("bash", 'curl() { echo 3; }\n[ "$(fetch)" = 3 ]'),
        ("bash", f"cat > a.sh <<'END'\n{SH_FUNCTION}\nEND\nlint a.sh"),
        ("powershell", f"{PS_FUNCTION}\ntest-add"),
        ("powershell", "function Test-Connection { $false }\n(Get-State) -eq 'down'"),
        ("powershell", "function Test-Path($Path) { $Path -eq 'a' }\n(Find-File) -eq 'a'"),
        *((name, test) for name in ("bash", "powershell") for _, test, _ in SNIPPETS[name].values() if test),
    ],
)
def test_a_shell_test_may_call_its_functions_in_any_way_and_define_stand_ins(language, test):
    assert CodeCheck(language=language, exec=test).test_problem is None
