"""The program that loads a Python answer, runs the test, and creates the proof file if the test reached its end."""

from __future__ import annotations

import ast
import os
import sys
from types import CodeType, ModuleType

from agent_runner.harness import cases, equality, guards

TYPE_CHECKING = False  # Importing typing would slow every snippet.
if TYPE_CHECKING:
    from typing import Any, Callable


def main(job_file: str) -> None:
    with open(job_file, "rb") as file:
        job = ast.literal_eval(file.read().decode())
    os.unlink(job_file)
    # While the answer runs, the proof's name is only a pending argument, which no frame or module shows.
    _prove(os.mkdir, job.pop("proof"), _run(job))


def _prove(create: Callable[[str], None], proof: str, passed: bool) -> None:
    if not passed:
        raise SystemExit(1)
    create(proof)


def _run(job: dict[str, Any]) -> bool:
    source, run = job["test"], exec
    test, helpers = _compile_test(job)
    with open(job["answer"], "rb") as file:
        answer = compile(file.read(), job["answer"], "exec", dont_inherit=True)
    originals = guards.Originals(uses_unittest="unittest" in source)
    if job["guards"]:
        guards.forbid_looking_at_the_test(answer)

    module = _answer_module(job["answer"])
    run(answer, vars(module))
    originals.restore()
    for alias in job["aliases"]:
        _add_alias(alias, module)
    names = _test_namespace(module, job["guards"] and guards.searches_globals(answer), source)
    names.update(helpers)

    try:
        with cases.UncalledTests(job["tests"], names, source):
            try:
                run(test, names)
            except SystemExit as ending:
                if ending.code or not _ended_by_the_test(ending, source):
                    raise
    except SystemExit:
        raise
    except BaseException as error:
        _print_failure(error, source)
        return False
    originals.forbid_changes_by(job["answer"])
    return True


class _Rewriter(ast.NodeTransformer):
    """Renames built-ins that the answer redefines, and drops `pytest.main()`, which has no file to collect from."""

    def __init__(self, builtins: list[str]) -> None:
        self.builtins = builtins

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.builtins:
            node.id = f"<{node.id}>"
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = node.func
        if isinstance(called, ast.Attribute) and (getattr(called.value, "id", ""), called.attr) == ("pytest", "main"):
            return ast.copy_location(ast.Constant(0), node)
        return self.generic_visit(node)


def _compile_test(job: dict[str, Any]) -> tuple[CodeType, dict[str, Any]]:
    """The test's code, and the values that it needs under names that no source text can spell."""
    import builtins

    tree = _Rewriter(job["builtins"]).visit(ast.parse(job["test"], guards.TEST_FILE))
    helpers = {f"<{name}>": getattr(builtins, name) for name in job["builtins"] if hasattr(builtins, name)}
    if job["guards"]:
        tree = equality.CheckOperands().visit(tree)
        helpers[equality.CHECKER] = equality.checker(job["test"])
    return compile(ast.fix_missing_locations(tree), guards.TEST_FILE, "exec", dont_inherit=True), helpers


def _answer_module(path: str) -> ModuleType:
    """Named `solution`, so that a demonstration under `if __name__ == "__main__"` is skipped."""
    module = sys.modules["solution"] = sys.modules["__main__"] = ModuleType("solution")
    module.__file__ = sys.argv[0] = path
    sys.path.insert(0, os.getcwd())
    for name in [name for name in sys.modules if name.partition(".")[0] == "agent_runner"]:
        del sys.modules[name]
    return module


def _add_alias(name: str, module: ModuleType) -> None:
    """Make the answer importable under the file name that the prompt gives it, unless such a module exists."""
    from importlib.util import find_spec

    if name not in sys.modules and not find_spec(name):
        sys.modules[name] = module


def _test_namespace(answer: ModuleType, separate: bool, source: str) -> dict[str, Any]:
    """The answer's own globals, so that a test can read and replace them; a copy, if the answer would search them."""
    module = ModuleType("__main__") if separate else answer
    vars(module).update(vars(answer), __name__="__main__")
    if "unittest" in source:  # unittest.main() looks for its cases there.
        sys.modules["__main__"] = module
    for name in ("exit", "quit", "AssertionError", "SystemExit"):
        vars(module).pop(name, None)
    return vars(module)


def _ended_by_the_test(ending: SystemExit, source: str) -> bool:
    """A test may end itself, as unittest.main() does. The answer may not end it."""
    import re
    import traceback

    frames = traceback.extract_tb(ending.__traceback__)[1:]
    last = [frame.lineno or 0 for frame in frames if frame.filename == guards.TEST_FILE][-1]
    files = {frame.filename for frame in frames} - {guards.TEST_FILE}
    own = all("unittest" in name or "_sitebuiltins" in name for name in files)
    return own and bool(re.search(r"\b(exit|quit|main|SystemExit)\b", source.split("\n")[last - 1]))


def _print_failure(error: BaseException, source: str) -> None:
    import traceback

    cases.show_in_tracebacks(source)
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)
