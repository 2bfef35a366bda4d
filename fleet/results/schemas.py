"""The JSON Schemas of what a run stores, generated from the models, and checking a run against them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fleet.files import shipped
from fleet.results.cleanup import Cleanup
from fleet.results.config import RunConfig
from fleet.results.manifest import MANIFEST, Manifest, check_manifest
from fleet.results.rows import ROW_TYPES, Row
from fleet.results.stored import CONFIG, refuse_newer, result_path
from fleet.results.summary import Result, result_type

_MAX_PROBLEMS = 20


def schema_of(model: type[BaseModel], title: str) -> dict[str, Any]:
    schema = model.model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": title}


def stored_schemas() -> dict[str, dict[str, Any]]:
    """By the name of their file in `schemas/`, without `.schema.json`."""
    models: dict[str, type[BaseModel]] = {"benchmark-run": Result[Row], "config": RunConfig}
    models |= {"manifest": Manifest, "cleanup": Cleanup}
    models |= {name: result_type(row) for name, row in ROW_TYPES.items()}
    schemas = {name: schema_of(model, f"fleet {name}") for name, model in models.items()}
    for name in ROW_TYPES:
        schemas[name]["properties"]["modality"] = {"const": name}
    return schemas


def verify(folder: Path) -> list[str]:
    """Every way in which a run's files fail their hashes or their schemas."""
    named = {folder / CONFIG: "config", folder / MANIFEST: "manifest", folder / "cleanup.json": "cleanup"}
    results = [result_path(folder), *sorted(folder.glob("hosts/*/result.json"))]
    problems = check_manifest(folder)
    checked_rows: set[int] = set()
    for path in (*results, *named):
        if path.is_file():
            found = _check(path, named.get(path), checked_rows)
            problems += [f"{path.name}: {problem}" for problem, _ in zip(found, range(_MAX_PROBLEMS), strict=False)]
        elif not any(path.name in problem for problem in problems):
            problems.append(f"{path.name} is missing")
    return problems


def _check(path: Path, schema: str | None, checked_rows: set[int]) -> Iterator[str]:
    from jsonschema import Draft202012Validator

    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        yield f"not JSON: {error}"
        return
    if isinstance(document, dict):
        refuse_newer(path, document.get("schema_version"))
    if schema is None and isinstance(document, dict) and isinstance(rows := document.get("results"), list):
        schema = document["modality"] if document.get("modality") in tuple(ROW_TYPES) else None
        if len(rows) != document.get("total_tests"):
            yield f"it has {len(rows)} rows, but total_tests is {document.get('total_tests')}"
        # Validating is slow, and a host's rows are the merged result's too.
        document["results"] = [row for row in rows if _is_new(row, checked_rows)]
    text = (shipped("schemas") / f"{schema or 'benchmark-run'}.schema.json").read_bytes()
    for fault in Draft202012Validator(json.loads(text)).iter_errors(document):
        yield f"{fault.json_path}: {fault.message[:200]}"


def _is_new(row: Any, seen: set[int]) -> bool:
    mark = hash(repr(row))
    new = mark not in seen
    seen.add(mark)
    return new
