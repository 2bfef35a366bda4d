"""Reading a JSON, JSON Lines or YAML file into plain values, within limits."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleet.errors import InputError
from fleet.files import sha256_of
from fleet.results.config import FORMAT_VERSION
from fleet.suite.scalars import read_float

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64
SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def read_document(path: Path, format_version: int = FORMAT_VERSION) -> Any:
    """The file's value. With `format_version` 1, YAML that drops part of a value is accepted, as it then was."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the file's name must end in {', '.join(SUFFIXES)}.")
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if text.lstrip().startswith("```"):
        raise InputError(f"{path} starts with a Markdown fence. Remove the lines with ```.")
    if suffix in (".yaml", ".yml"):
        from fleet.suite.yaml_text import parse_yaml

        return parse_yaml(text, path, MAX_DEPTH, MAX_BYTES, refuse_slips=format_version > 1)
    document = _parse_json(text, path) if suffix == ".json" else [value for _, value in json_lines(text, path)]
    _limit_depth(document, path)
    return document


def read_text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
        raw = path.read_bytes()
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None


def hash_before_reading(path: Path) -> str:
    """The file's SHA-256, for noticing a later change. Empty for a file that `read_text` is about to refuse."""
    try:
        return sha256_of(path) if path.is_file() and path.stat().st_size <= MAX_BYTES else ""
    except OSError:
        return ""


def json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    # Not splitlines(): JSON strings may hold U+2028 and its like as they are.
    for number, line in enumerate(re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n"), 1):
        if line := line.removeprefix("\ufeff").strip():
            yield number, _parse_json(line, path, number)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                where = f" in case {found['id']}" if isinstance(found.get("id"), str | int) else ""
                raise ValueError(f'the key "{key}" appears twice{where}')
            seen.add(key)
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys, parse_float=read_float, parse_constant=read_float)


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    where = f"{path}, line {line}" if line else path
    try:
        value = _DECODER.decode(text)
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        position = f"{path}, line {line or error.lineno}, column {error.colno}"
        raise InputError(f"{position}: this is not valid JSON ({error.msg}). {_json_advice(error)}") from None
    except RecursionError:
        raise InputError(f"{where}: {_TOO_DEEP}.") from None
    except UnicodeEncodeError:
        raise InputError(f"{where}: a \\u escape gives half of a character. Write the whole character.") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}.") from None
    return value


def _json_advice(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if error.msg == "Extra data":
        return "For one case to a line, name the file .jsonl; otherwise put the cases in one list."
    if error.doc in ("[", "{"):
        return "A .jsonl file has one whole case to a line; for JSON over several lines, name the file .json."
    if error.msg.startswith("Invalid \\"):
        return "Write each backslash twice."
    if found in ("]", "}"):
        return "Remove the comma before this bracket, or add the missing value."
    if found in ("/", "#"):
        return "JSON has no comments; YAML has."
    if found in ("'", "“", "”", "‘"):
        return 'Use straight double quotes (").'
    return "Fix the file there."


def _limit_depth(document: Any, path: Path) -> None:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for parent in level
            for item in (parent.values() if type(parent) is dict else parent)
            if type(item) is dict or type(item) is list
        ]
    if level:
        raise InputError(f"{path}: {_TOO_DEEP}.")
