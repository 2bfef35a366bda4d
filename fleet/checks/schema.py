"""The `json_schema` check."""

import json
from functools import lru_cache
from typing import Any

from fleet.checks.base import Check, Finding, brief
from fleet.checks.bounded import TIME_LIMIT_S, OutOfTime, ask_worker
from fleet.checks.markup import fenced_blocks, parse_json
from fleet.wire.chat import Answer


def valid_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        raise ValueError('must be a JSON Schema object, such as {"type": "object"}')
    _validate(json.dumps(schema))
    return schema


@lru_cache(maxsize=1024)
def _validate(text: str) -> None:
    import jsonschema
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError('is not a valid schema: "$schema" must be text')
    try:
        jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"is not a valid schema: {error.json_path}: {brief(error.message)}") from None
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending = [(root, Registry[Any]().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        if isinstance(resource.contents, dict) and isinstance(target := resource.contents.get("$ref"), str):
            try:
                resolver.lookup(target)
            except Unresolvable:
                raise ValueError(f'refers to {target}, which is not in it; copy that part into "$defs"') from None
        pending += [(part, resolver.in_subresource(part)) for part in resource.subresources()]


class FitsSchema(Check):
    def evaluate(self, value: Any, answer: Answer) -> Finding:
        try:
            violation = ask_worker("schema", value, _json_in(answer.text))
        except ValueError as error:
            return Finding(False, f"the answer is not JSON: {brief(str(error))}", badly_formatted=True)
        except OutOfTime:
            return Finding(False, f"the schema took more than {TIME_LIMIT_S} s on this answer")
        return Finding(violation is None, violation and brief(violation, 240))


def _json_in(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        blocks = fenced_blocks(text)
        chosen = [b for b in blocks if b.language.startswith("json")] or blocks
        if not chosen:
            raise
    return parse_json(chosen[-1].text)
