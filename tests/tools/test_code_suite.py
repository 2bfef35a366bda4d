"""The code suite's tests must tell its own solutions from an answer that defines nothing."""

import shutil
from contextlib import closing

import pytest

from fleet.checks.snippets import extract_code
from fleet.modalities import load_suite
from fleet.sandbox.bubblewrap import local_machines
from fleet.sandbox.code import run_code
from fleet.sandbox.pool import Pool
from fleet.wire.requests import CodeRequest


@pytest.mark.parametrize(("language", "program"), [("python", "python3"), ("bash", "bash"), ("powershell", "pwsh")])
def test_solutions_pass_and_empty_code_fails(language, program):
    if not (shutil.which("bwrap") and shutil.which(program)):
        pytest.skip(f"needs bubblewrap and {program}")
    cases = [case for case in load_suite("code-generation").cases if case.code.language == language]
    requests = {}
    for case in cases:
        solution = extract_code(case.reference_answer, language, True)
        for key, code in ((case.id, solution), (f"{case.id} empty", "")):
            requests[key] = CodeRequest(language, code + "\n", case.code.test, case.code.timeout_s)
    with closing(Pool(local_machines(1))) as pool, pool.fresh("solutions") as sandbox:
        replies = list(run_code(sandbox, "solutions", requests))
    assert [reply.fault for reply in replies] == [None] * len(requests)
    assert {reply.key for reply in replies if reply.exit_code == 0 and reply.reached_end} == {case.id for case in cases}
