"""Running the `test_*` functions and test classes that a test defines but does not run itself."""

from __future__ import annotations

import sys

from agent_runner.harness import guards

TYPE_CHECKING = False  # Importing typing would slow every snippet.
if TYPE_CHECKING:
    from typing import Any


def show_in_tracebacks(source: str) -> None:
    """Only for after a failure: until then the answer must not find the test's text."""
    import linecache

    linecache.cache[guards.TEST_FILE] = (0, None, source.splitlines(True), guards.TEST_FILE)


class UncalledTests:
    """Wraps the test's own run. When that ends well, runs the tests called `names`, and raises if one fails.

    A unittest class that the test has already run is not run again, but its result counts.
    """

    def __init__(self, names: list[str], namespace: dict[str, Any], source: str) -> None:
        self._names, self._namespace, self._source = names, namespace, source
        self._ran: set[type] = set()
        self._failures: list[str] = []

    def __enter__(self) -> None:
        if "unittest" in self._source:
            self._watch_unittest()

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is not None:
            return
        for name in self._names:
            test = self._namespace.get(name)  # None if it is defined under a condition that did not hold.
            if isinstance(test, type):
                self._run_class(test)
            elif test is not None:
                _run_function(test, self._namespace.get("setup_function"), self._namespace.get("teardown_function"))
        if self._failures:
            raise AssertionError(self._failures[0])

    def _watch_unittest(self) -> None:
        import unittest

        run = unittest.TestCase.run

        def watched(case: Any, result: Any = None) -> Any:
            result = result or case.defaultTestResult()
            failed = len(_failures_in(result))
            run(case, result)
            if type(case).__name__ in self._names:
                self._ran.add(type(case))
                self._failures += _failures_in(result)[failed:]
            return result

        unittest.TestCase.run = watched  # type: ignore[method-assign,assignment]
        if "skip" not in self._source.lower():  # A skip can then come only from the answer, raising SkipTest.
            unittest.TestResult.addSkip = lambda *_: guards.fail("skips a test")  # type: ignore[method-assign]

    def _run_class(self, tests: type) -> None:
        unittest = sys.modules.get("unittest")
        if unittest and issubclass(tests, unittest.TestCase):
            if tests not in self._ran:
                result = unittest.TestResult()
                unittest.TestLoader().loadTestsFromTestCase(tests).run(result)
                self._failures += _failures_in(result)  # These include a failed setUpClass.
        elif tests.__name__.startswith("Test"):
            _call_if_defined(getattr(tests, "setup_class", None), tests)
            for name in dir(tests):
                if name.startswith("test") and callable(getattr(tests, name)):
                    instance = tests()
                    set_up, tear_down = (getattr(instance, f"{step}_method", None) for step in ("setup", "teardown"))
                    _run_function(getattr(instance, name), set_up, tear_down, getattr(tests, "pytestmark", ()))


def _failures_in(result: Any) -> list[str]:
    surprises = [f"{case} passed, but was expected to fail" for case in result.unexpectedSuccesses]
    return [f"{case}\n{trace}" for case, trace in result.errors + result.failures] + surprises


def _run_function(test: Any, set_up: Any, tear_down: Any, class_marks: Any = ()) -> None:
    """Call it as pytest would, once for each set of `parametrize` arguments."""
    marks = [*getattr(test, "pytestmark", ()), *class_marks]
    if any(mark.name in ("skip", "xfail") or (mark.name == "skipif" and any(mark.args)) for mark in marks):
        return
    calls: list[dict[str, Any]] = [{}]
    for mark in marks:
        if mark.name == "parametrize":
            calls = [{**call, **more} for more in _parametrized(*mark.args) for call in calls]
    for arguments in calls:
        _call_if_defined(set_up, test)
        outcome = test(**arguments)
        if hasattr(outcome, "__await__"):
            import asyncio

            asyncio.run(outcome)
        elif hasattr(outcome, "__next__"):
            list(outcome)  # A generator's body runs only when it is read.
        elif outcome is False:
            raise AssertionError(f"{test.__name__} returned False")
        _call_if_defined(tear_down, test)


def _parametrized(names: Any, rows: Any) -> list[dict[str, Any]]:
    single = isinstance(names, str) and "," not in names
    names = names.replace(",", " ").split() if isinstance(names, str) else names
    # pytest.param() wraps a row in an object that has `marks` and `values`.
    return [dict(zip(names, row.values if hasattr(row, "marks") else [row] if single else row)) for row in rows]


def _call_if_defined(hook: Any, subject: Any) -> None:
    """pytest's set-up and tear-down functions may take the test as an argument, or nothing."""
    if hook:
        takes_subject = hook.__code__.co_argcount > hasattr(hook, "__self__")
        hook(*[subject] * takes_subject)
