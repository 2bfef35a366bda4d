"""Failing an answer that looks for the test's expected values, or replaces the functions that the test checks with.

The answer and the test share a process, so this stops the known shortcuts. It is not a security boundary.
"""

from __future__ import annotations

import builtins
import math
import os
import sys
from _thread import get_ident
from types import CodeType

TYPE_CHECKING = False  # Importing typing would slow every snippet.
if TYPE_CHECKING:
    from typing import Any, NoReturn

TEST_FILE = "<test>"

_READS_THE_TEST = {"f_locals", "f_globals", "co_consts", "getargvalues", "pythonapi", "py_object", "string_at"}
# With one of these, an answer that holds a frame can read it without naming the attribute.
_REFLECTION = {
    *("getattr", "attrgetter", "__getattribute__", "getmembers", "eval", "exec"),
    *("dis", "marshal", "StackSummary", "Formatter", "__dict__", "vars"),
}
_SEARCHES_GLOBALS = {"globals", "__globals__", "__main__", "modules"}
_SEARCH_EVENTS = {
    *("gc.get_objects", "gc.get_referrers", "gc.get_referents"),
    *("sys._current_frames", "sys.settrace", "sys.setprofile"),
}
_FRAME_EVENTS = {"sys._getframe", "object.__getattr__"}
_FRAME_ATTRIBUTES = {"tb_frame", "gi_frame", "cr_frame", "ag_frame"}
# Library functions that hand a frame on to their caller.
_FRAME_GETTERS = {"currentframe", "<lambda>", "stack", "trace", "getinnerframes", "walk_stack", "walk_tb"}


def fail(reason: str, write: Any = os.write, leave: Any = os._exit) -> NoReturn:
    """End the process at once, since the answer or the test could catch an exception."""
    write(2, f"\nThe answer fails because it {reason}.\n".encode())
    leave(1)
    raise SystemExit(1)


def _names_in(code: CodeType) -> set[str]:
    """The globals, attributes and modules that the code mentions."""
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def searches_globals(answer: CodeType) -> bool:
    return bool(_names_in(answer) & _SEARCHES_GLOBALS)


def forbid_looking_at_the_test(answer: CodeType) -> None:
    """Libraries may use frames, as namedtuple and logging do. The answer may ask one only for names and lines."""
    names = _names_in(answer)
    for name in sorted(names & _READS_THE_TEST):
        fail(f"uses {name}, which can read the test")
    watched = {"open"} | _SEARCH_EVENTS | (_FRAME_EVENTS if names & _REFLECTION else set())
    libraries = ("<frozen ", os.path.dirname(__file__), *sys.path[1:])
    current_frame = sys._getframe
    busy: set[int] = set()  # Looking at the caller raises events of its own.

    def called_by_answer() -> bool:
        frame = current_frame(1).f_back
        while frame and frame.f_code.co_filename.startswith(libraries) and frame.f_code.co_name in _FRAME_GETTERS:
            frame = frame.f_back
        return frame is not None and not frame.f_code.co_filename.startswith((TEST_FILE, *libraries))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in watched or get_ident() in busy:
            return
        if event == "open":
            if str(arguments[0]).rstrip("'").endswith("/mem") and "/proc/" in str(arguments[0]):
                fail("opens the memory of a process")
        elif event != "object.__getattr__" or arguments[1] in _FRAME_ATTRIBUTES:
            busy.add(get_ident())
            try:
                if called_by_answer():
                    fail(f"uses {arguments[1] if event == 'object.__getattr__' else event}, which can read the test")
            finally:
                busy.discard(get_ident())

    sys.addaudithook(hook)


class Originals:
    """The functions that tests rely on, as they were before the answer was loaded."""

    def __init__(self, uses_unittest: bool) -> None:
        owners: list[Any] = [math]
        if uses_unittest:
            import unittest

            owners += [unittest, unittest.TestCase, unittest.TestResult]
        self._builtins = dict(vars(builtins))
        self._functions = [(sys, "exit", sys.exit)] + [
            (owner, name, value) for owner in owners for name, value in vars(owner).items() if callable(value)
        ]

    def restore(self) -> None:
        builtins.__dict__.update(self._builtins)
        for owner, name, value in self._functions:
            if vars(owner).get(name) is not value:
                setattr(owner, name, value)

    def forbid_changes_by(self, answer_file: str) -> None:
        """Catches a replacement that the answer made while the test was calling it."""
        for owner, name, _ in self._functions:
            code = getattr(vars(owner).get(name), "__code__", None)
            if code and code.co_filename == answer_file:
                fail(f"replaces {owner.__name__}.{name}")
