"""The script behind `fleet.checks.bounded`: it reads one JSON request on each line, and writes one result."""

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any


class _TimeUp(BaseException):
    pass


def _interrupt(*_: object) -> None:
    raise _TimeUp


def _schema_violation(schema: Any) -> Callable[[Any], str | None]:
    import jsonschema
    from referencing import Registry

    def multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[jsonschema.ValidationError]:
        """As written in decimal: jsonschema divides floats, and finds that 19.99 is no multiple of 0.01."""
        if validator.is_type(value, "number") and Fraction(repr(value)) % Fraction(repr(step)):
            yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")

    extend: Any = jsonschema.validators.extend
    dialect = extend(jsonschema.validators.validator_for(schema), {"multipleOf": multiple_of})
    # An empty registry, because the default one fetches a remote $ref.
    validator = dialect(schema, registry=Registry())

    def apply(value: Any) -> str | None:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
        return None if error is None else f"{error.json_path}: {error.message}"

    return apply


def _search(pattern: str) -> Callable[[str], bool]:
    return partial(lambda compiled, text: compiled.search(text) is not None, re.compile(pattern))


def main() -> None:
    signal.signal(signal.SIGVTALRM, _interrupt)
    for line in sys.stdin.buffer:
        try:
            job, rule, subject = json.loads(line)
            apply = _search(rule) if job == "search" else _schema_violation(rule)
            signal.setitimer(signal.ITIMER_VIRTUAL, float(sys.argv[1]))
            try:
                answer = ["done", apply(subject)]
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except _TimeUp:
            answer = ["timeout", None]
        except Exception as error:
            answer = ["error", repr(error)[:200]]
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
