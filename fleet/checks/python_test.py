"""Reading a case's Python test: the tests in it that nothing calls, what it imports, and whether it can work at all."""

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fleet.checks.python_source import FUNCTIONS, global_names, parse

_TEST_FUNCTION = re.compile(r"test(?![a-z])")
_MAIN_GUARD = "__name__ == '__main__'"
_USUAL_IMPORTS = {"np": "import numpy as np", "pd": "import pandas as pd", "pytest": "import pytest"}

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class PythonTest(NamedTuple):
    uncalled: tuple[str, ...] = ()
    """The test functions and classes that the harness must run, or whose results it must collect."""
    problem: str | None = None
    """Why the test cannot give a right verdict. It follows the name of the field."""
    unimported: tuple[str, ...] = ()
    """The modules that it uses, as in `math.pi`, without importing them."""
    unshadowed: frozenset[str] = frozenset()
    """The global names that it reads, and binds in no scope."""


@lru_cache(maxsize=1024)
def read_test(source: str) -> PythonTest:
    tree = parse(source)
    if not isinstance(tree, ast.Module):
        return PythonTest(problem=f"is not valid Python ({str(tree).replace('<unknown>, ', '')})")
    definitions = {node.name: node for node in _global_definitions(tree)}
    script = [node for node in _unconditional(tree.body) if not isinstance(node, _Definition)]
    called = _reachable(script, definitions)
    tests = [node for node in definitions.values() if _is_test(node, called, script)]
    # One that takes arguments, and that another test calls, is a helper.
    helpers = _reachable(tests, definitions)
    tests = [node for node in tests if not (node.name in helpers and _missing_argument(node))]

    missing = global_names(source).missing
    nodes = list(ast.walk(tree))
    dotted = {node.value.id for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)}
    modules = [name for name in sorted(dotted & missing) if name in sys.stdlib_module_names or name in _USUAL_IMPORTS]
    return PythonTest(
        tuple(node.name for node in tests),
        _problem(tests, definitions, script),
        () if re.search(r"from (?!solution )\S+ import \*", source) else tuple(modules),
        missing.difference(*map(_names_bound_by, nodes)),
    )


@lru_cache(maxsize=1024)
def names_tested(source: str) -> frozenset[str]:
    """The names that the test takes from the answer or from the built-ins, directly or through `solution`."""
    imported = " ".join(re.findall(r"from solution import (\([^)]*|.*)", source))
    return global_names(source).missing.union(re.findall(r"\w+", imported), re.findall(r"\bsolution\.(\w+)", source))


def import_line(module: str) -> str:
    return _USUAL_IMPORTS.get(module, f"import {module}")


def required_imports(source: str) -> Iterator[tuple[str, str]]:
    """(top-level module, statement) for each import that must work.

    Imports that are guarded by `try` or `if` are left out, and so is all that follows a change to `sys.path` or
    `sys.modules`.
    """
    tree = parse(source)
    pending = list(_unconditional(tree.body))[::-1] if isinstance(tree, ast.Module) else []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from ((alias.name.partition(".")[0], f"import {alias.name}") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
            yield (node.module or "").partition(".")[0], ast.unparse(node)
        elif isinstance(node, _Definition):
            pending += node.body[::-1]
        elif re.search(r"\bsys\.(?:path|modules)\b", ast.unparse(node)):
            return


def _unconditional(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The top-level statements, with those under `if __name__ == "__main__"`, which holds for a test."""
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == _MAIN_GUARD:
            yield from node.body
        else:
            yield node


def _global_definitions(parent: ast.AST) -> Iterator[_Definition]:
    """The functions and classes at the top level, also under `if`, `try` or `with`."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Definition):
            yield node
        elif not isinstance(node, ast.expr):
            yield from _global_definitions(node)


def _reachable(roots: list[ast.stmt] | list[_Definition], definitions: dict[str, _Definition]) -> set[str]:
    """The definitions that `roots` mention, directly or through one another."""
    found: set[str] = set()
    pending: list[ast.stmt] = list(roots)
    for root in pending:
        new = {node.id for node in ast.walk(root) if isinstance(node, ast.Name)} & definitions.keys() - found
        found |= new
        pending += [definitions[name] for name in new]
    return found


def _is_test(node: _Definition, called: set[str], script: list[ast.stmt]) -> bool:
    if not isinstance(node, ast.ClassDef):
        is_fixture = any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
        return bool(_TEST_FUNCTION.match(node.name)) and node.name not in called and not is_fixture
    if _is_unittest_class(node):
        # Only a plain unittest.main() turns a failure into an exit code.
        return not any(re.fullmatch(r"unittest\.main\((?:verbosity=\d)?\)", ast.unparse(line)) for line in script)
    return node.name.startswith("Test") and node.name not in called and bool(node.bases or _test_methods(node))


def _is_unittest_class(node: ast.ClassDef) -> bool:
    """A subclass of one of the test's own classes may be one too; the harness tells for certain."""
    bases = " ".join(map(ast.unparse, node.bases))
    return "TestCase" in bases or bool(bases and _test_methods(node))


def _test_methods(node: ast.ClassDef) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    return [method for method in node.body if isinstance(method, FUNCTIONS) and method.name.startswith("test")]


def _missing_argument(node: _Definition, class_decorators: str | None = None) -> str | None:
    """A parameter for which the harness has no value, such as a pytest fixture."""
    decorators = " ".join(map(ast.unparse, node.decorator_list))
    if isinstance(node, ast.ClassDef):
        methods = [] if _is_unittest_class(node) else _test_methods(node)
        return next(filter(None, (_missing_argument(method, decorators) for method in methods)), None)
    decorators += class_decorators or ""
    if re.search(r"\b(?:patch|given)\b", decorators):
        return None
    required = node.args.args[class_decorators is not None : len(node.args.args) - len(node.args.defaults)]
    return next((one.arg for one in required if not re.search(rf"\b{one.arg}\b", decorators)), None)


def _problem(tests: list[_Definition], definitions: dict[str, _Definition], script: list[ast.stmt]) -> str | None:
    for test in tests:
        if argument := _missing_argument(test):
            return f'has {test.name}, which needs "{argument}"; fleet gives no fixtures, so call it in the test'
    acts = any(isinstance(node, ast.Call | ast.Assert | ast.Raise) for line in script for node in ast.walk(line))
    for name, definition in definitions.items():
        if not (tests or acts) and any(isinstance(node, ast.Assert) for node in ast.walk(definition)):
            return f"defines {name} but never calls it, so any answer would pass; add the call at its end"
    return None


def _names_bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    return {name for field in ("name", "asname", "arg") if isinstance(name := getattr(node, field, None), str)}
