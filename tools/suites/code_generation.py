"""Functions to write in three languages, each with the tests that it must pass."""

from textwrap import dedent

from tools.answers import Answer, Json, case, suite
from tools.assets import Assets
from tools.suites import code_bash, code_powershell, code_python

LANGUAGES = {
    "python": ("Python", code_python.TASKS),
    "bash": ("bash", code_bash.TASKS),
    "powershell": ("PowerShell", code_powershell.TASKS),
}
# PowerShell otherwise reports an error in a test, skips that statement and exits 0.
PREAMBLES = {"powershell": "$ErrorActionPreference = 'Stop'\n"}


def build(_: Assets) -> Json:
    cases = []
    for language, (title, tasks) in LANGUAGES.items():
        for index, (name, task, solution, tests) in enumerate(tasks):
            check = {
                "code": {
                    "language": language,
                    "exec": PREAMBLES.get(language, "") + dedent(tests).strip() + "\n",
                    "timeout_s": 20,
                }
            }
            reference = f"```{language}\n{dedent(solution).strip()}\n```"
            answer = Answer(reference, check, "Reply with one code block that defines it, and no usage example.")
            cases.append(case(f"{language}-{name}", language, f"Write a {title} {task}", answer, p0=index == 0))
    return suite(
        "Python, bash and PowerShell functions, run against hidden tests", None, cases, defaults={"max_tokens": 640}
    )
