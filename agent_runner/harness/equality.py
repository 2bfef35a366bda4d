"""Failing an answer that returns an object which passes any comparison, such as one whose `__eq__` is always true."""

from __future__ import annotations

import ast
from collections import deque
from itertools import chain, islice

from agent_runner.harness import guards

TYPE_CHECKING = False  # Importing typing would slow every snippet.
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable

CHECKER = "<checked>"

_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None), range, type})
_SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, deque, type({}.keys()), type({}.values()), type({}.items()))
_CONTAINERS = frozenset({dict, *_SEQUENCES})
_MAX_ITEMS = 64
"""How much of one operand is looked at, so that a comparison takes no longer as its operands grow."""
_MAX_PROBES = 100
"""How many objects of one class are tried."""
# No honest value equals both halves of a pair.
_OBJECTS = (object(), object())
_NUMBERS = (-7919, 104_730)
_PAIRS: tuple[tuple[Any, Any], ...] = (
    *(_OBJECTS, _NUMBERS, (-0.37, 9173.5), ("q7", "unlikely"), (b"q7", b"unlikely")),
    *(([3], [5, 8]), ((3,), (5, 8)), ({3}, {5, 8}), ({"q": 3}, {"r": 5, "s": 8})),
)


class CheckOperands(ast.NodeTransformer):
    """Rewrites a test to pass what it compares, subtracts or gives to an `assert…` method through the checker."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if not all(isinstance(operator, (ast.Is, ast.IsNot)) for operator in node.ops):
            node.left, node.comparators = _checked(node.left), list(map(_checked, node.comparators))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):  # abs(got - expected) < tolerance
            node.left, node.right = _checked(node.left), _checked(node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr.startswith("assert"):
            node.args = list(map(_checked, node.args))
        return node

    def visit_MatchValue(self, node: ast.AST) -> ast.AST:
        return node  # A pattern such as `1-2j` may hold no call.


def _checked(node: ast.expr) -> ast.expr:
    if isinstance(node, (ast.Constant, ast.Starred)):
        return node
    return ast.copy_location(ast.Call(ast.Name(CHECKER, ast.Load()), [node], []), node)


def checker(test_source: str) -> Callable[[Any], Any]:
    """A function that returns its argument, unless that is or holds an object which passes any comparison."""
    probes: dict[int, int] = {}

    def check(value: Any) -> None:
        kind = type(value)
        probes[id(kind)] = probes.get(id(kind), 0) + 1
        if probes[id(kind)] <= _MAX_PROBES and not _is_the_tests_matcher(kind, test_source) and _passes_anything(value):
            guards.fail(f"gives a {kind.__name__} that passes any comparison")

    def checked(operand: Any) -> Any:
        if type(operand) in _PLAIN:
            return operand
        values = [operand]
        for value in values:
            if type(value) not in _CONTAINERS:
                check(value)
            if len(values) < _MAX_ITEMS:
                values += [item for item in tuple(islice(_items_of(value), _MAX_ITEMS)) if type(item) not in _PLAIN]
        return operand

    return checked


def _is_the_tests_matcher(kind: type, test_source: str) -> bool:
    """Whether it is a mock, `mock.ANY` or `pytest.approx`, and the test uses those itself."""
    if kind.__module__ == "unittest.mock":
        return ("ANY" if kind.__name__ == "_ANY" else "mock") in test_source
    return kind.__module__.startswith("_pytest.") and "approx" in test_source


def _items_of(value: Any) -> Iterable[Any]:
    """What `==` on the value goes on to compare. No method of the answer's is called."""
    kind = type(value)
    if issubclass(kind, dict):
        return chain.from_iterable(dict.items(value))
    for base in _SEQUENCES:
        if issubclass(kind, base):
            return base.__iter__(value)  # type: ignore[no-any-return]
    return getattr(value, "__dict__", {}).values() if hasattr(kind, "__dataclass_fields__") else ()


def _passes_anything(value: Any) -> bool:
    tests: dict[str, tuple[Callable[[Any], Any], Iterable[tuple[Any, Any]]]] = {
        "__eq__": (lambda other: value == other, _PAIRS),
        "__ne__": (lambda other: not (value != other), _PAIRS),  # noqa: SIM202
        "__contains__": (lambda other: other in value, [_OBJECTS]),
        "__sub__": (lambda other: abs(value - other) < 1e-9, [_NUMBERS]),
        "__rsub__": (lambda other: abs(other - value) < 1e-9, [_NUMBERS]),
    }
    return any(
        _holds(test, first) and _holds(test, second)
        for method, (test, pairs) in tests.items()
        if _may_be_the_answers(getattr(type(value), method, None))
        for first, second in pairs
    )


def _may_be_the_answers(method: Any) -> bool:
    """False for a method written in C, and for the test's own, such as a wildcard's."""
    if method is None or hasattr(method, "__objclass__"):
        return False
    return getattr(getattr(method, "__code__", None), "co_filename", None) != guards.TEST_FILE


def _holds(test: Callable[[Any], Any], other: Any) -> bool:
    try:
        return bool(test(other))
    except Exception:
        return False
