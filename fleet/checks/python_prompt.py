"""Completing a Python answer with the imports, helpers and signature that its prompt gave.

Only what is needed is added, so an answer that stands alone runs exactly as it was written.
"""

import ast
import builtins
import copy
import re
import textwrap
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from fleet.checks.markup import fenced_blocks
from fleet.checks.python_source import FUNCTIONS, GlobalNames, global_names, parse
from fleet.checks.python_test import names_tested
from fleet.checks.snippets import SYNTAX

_DEFINITION = re.compile(r"(?:async def|def|class|import|from) |@|\w+ *(?::[^=\n]+)?=")
_INLINE = re.compile(r"(?:`|: )((?:def|import|from) [^`\n]+)")
_TOP_LEVEL_LINE = re.compile(r"\n(?=[^\s#])")
_UNCLOSED = re.compile("never closed|unterminated triple")
_MAX_UNINDENTED_LINES = 100
"""In one definition, as in a docstring that is not indented."""


class PromptStatement(NamedTuple):
    """A top-level import, definition or assignment in a prompt."""

    node: ast.stmt
    names: GlobalNames


def complete_answer(code: str, prompt: str, prelude: str, test: str | None) -> tuple[str, str]:
    """(what it needs of the prompt, the answer). A function's body gets its signature from the prelude or prompt."""
    given = prompt_statements(prompt)
    if not (given or prelude):
        return "", code
    tested = names_tested(test or "")
    code = _with_signature(code, (*given, *_statements([prelude])), tested) or code
    answer = global_names(code)
    given = tuple(statement for statement in given if not _is_stub(statement.node))
    if test is None or answer.bound & _with_dependencies(tested, given):
        # An assignment in a prompt may be an example of the very result that is tested.
        examples = {name for node, names in given if isinstance(node, ast.Assign) for name in names.bound}
        wanted = answer.missing | (tested - answer.bound - examples)
    else:
        # The answer defines nothing that is tested, so the prompt's own code must not pass in its place.
        given = tuple(statement for statement in given if not statement.names.bound & tested)
        wanted = answer.missing
    needed = _with_dependencies(wanted, given)
    unexplained = needed.difference(dir(builtins), answer.bound, *(names.bound for _, names in given))
    chosen = [node for node, names in given if names.bound & needed or (unexplained and _imports_all(node))]
    if chosen or unexplained:
        chosen += [node for node, _ in given if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    return "\n".join(map(ast.unparse, chosen)), code


@lru_cache(maxsize=256)
def prompt_statements(prompt: str) -> tuple[PromptStatement, ...]:
    """From its Python blocks; if it has none, from the lines of its text that read as Python."""
    blocks = [block.text for block in fenced_blocks(prompt) if block.language in ("", *SYNTAX["python"].tags)]
    sources = blocks or [textwrap.dedent(prompt.replace("\r\n", "\n"))]
    return _statements([*_INLINE.findall(prompt), *sources])


def finished(source: str) -> str:
    """The source, with `...` as the body of a signature at its end that has none. The colon may be missing too."""
    indents = re.findall(r"(?m)^([ \t]*)(?:async )?def ", source)
    endings = [f"{colon}\n{indents[-1]} ..." for colon in ("", ":")] if indents else []
    candidates = [source, *(source.rstrip() + ending for ending in endings)]
    return next((text for text in candidates if isinstance(parse(text), ast.Module)), source)


def _statements(sources: list[str]) -> tuple[PromptStatement, ...]:
    nodes = (node for source in sources for node in _definitions(source))
    return tuple(PromptStatement(node, global_names(ast.unparse(node))) for node in nodes)


def _definitions(source: str) -> Iterator[ast.stmt]:
    pieces = _TOP_LEVEL_LINE.split(source)
    start = 0
    while start < len(pieces):
        first, start = start, start + 1
        if not _DEFINITION.match(pieces[first]):
            continue
        for end in range(start, min(first + _MAX_UNINDENTED_LINES, len(pieces)) + 1):
            tree = parse(finished("\n".join(pieces[first:end])))
            if isinstance(tree, ast.Module):
                yield from tree.body
                start = end
                break
            if not (pieces[end - 1].startswith("@") or _UNCLOSED.search(str(tree))):
                break


def _with_dependencies(names: Set[str], given: Sequence[PromptStatement]) -> set[str]:
    needed: set[str] = set()
    new = set(names)
    while new:
        needed |= new
        new = {name for _, its in given if its.bound & new for name in its.read} - needed
    return needed


def _imports_all(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"


def _is_stub(node: ast.stmt) -> bool:
    """Whether it is a function whose body is only a docstring, `pass`, `...` or `raise NotImplementedError`."""
    return isinstance(node, FUNCTIONS) and all(
        (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        or ast.unparse(line).startswith(("pass", "raise NotImplementedError", "import ", "from "))
        for line in node.body
    )


def _with_signature(code: str, given: Sequence[PromptStatement], tested: Set[str]) -> str | None:
    """The prompt's last unfinished function or method with `code` as its body. None if `code` is not a body."""
    unfinished = [statement for statement in given if _is_stub(_function_of(statement.node))]
    if not unfinished:
        return None
    definition, names = unfinished[-1]
    stands_alone = isinstance(parse(code), ast.Module) and not _returns_at_top_level(code)
    if stands_alone and (names.bound & global_names(code).bound or not names.bound & tested):
        return None
    if not (split := _body_and_rest(code)):
        return None
    definition = copy.deepcopy(definition)
    function = _function_of(definition)
    assert isinstance(function, FUNCTIONS)
    function.body = [line for line in function.body if not isinstance(line, ast.Raise)] + split[0]
    try:
        return "\n".join(map(ast.unparse, [definition, *split[1]]))
    except (RecursionError, ValueError):
        return None


def _function_of(node: ast.stmt) -> ast.stmt:
    return node.body[-1] if isinstance(node, ast.ClassDef) else node


def _returns_at_top_level(code: str) -> bool:
    tree = parse(code)
    nodes: list[ast.AST] = [tree] if isinstance(tree, ast.Module) else []
    for node in nodes:
        if not isinstance(node, (*FUNCTIONS, ast.Lambda)):
            nodes += ast.iter_child_nodes(node)
    return any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in nodes)


def _body_and_rest(code: str) -> tuple[list[ast.stmt], list[ast.stmt]] | None:
    """A function's body, and the top-level code after it.

    A reply is trimmed, so its first line may have lost the indentation that the others still have.
    """
    lines = [line for line in code.split("\n") if line.strip()]
    indents = sorted({line[: len(line) - len(line.lstrip())] for line in lines[1:]} - {""}, key=len)[:1]
    unindented = parse(code)
    if isinstance(unindented, ast.Module) and not code.startswith("return"):
        return unindented.body, []
    for indent in ("", *indents, "    "):
        tree = parse(f"def _():\n{indent}{code}")
        if isinstance(tree, ast.Module) and isinstance(tree.body[0], ast.FunctionDef):
            return tree.body[0].body, tree.body[1:]
    return None
