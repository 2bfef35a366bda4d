"""Reading Python source without running it: whether it parses, and which global names it binds and reads."""

import ast
import symtable
import warnings
from typing import NamedTuple

# Python's parser raises the last three on null bytes and on deep nesting.
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class GlobalNames(NamedTuple):
    bound: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()

    @property
    def missing(self) -> frozenset[str]:
        """The names that must come from elsewhere, built-ins included."""
        return self.read - self.bound


def parse(source: str) -> ast.Module | Exception:
    """The syntax tree, or the reason why there is none. A `return` outside a function does parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except _UNREADABLE as error:
        return error


def global_names(source: str) -> GlobalNames:
    """Empty if the source is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = symtable.symtable(source, "<source>", "exec")
    except _UNREADABLE:
        return GlobalNames()
    bound, read = set(), set()
    scopes = [module]
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if scope is module or (symbol.is_global() and not symbol.is_parameter()):
                if symbol.is_assigned() or symbol.is_imported():
                    bound.add(symbol.get_name())
                if symbol.is_referenced():
                    read.add(symbol.get_name())
    return GlobalNames(frozenset(bound), frozenset(read))
