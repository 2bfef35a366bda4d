"""Adding a case to the text of a suite file, leaving its comments, layout and spellings as they are."""

import json
import re
from collections.abc import Mapping
from typing import Any

from fleet.suite.scalars import FloatLiteral

_BETWEEN = re.compile(r"[\s:,]*")


def appended(text: str, suffix: str, case: Mapping[str, Any], header: Mapping[str, Any]) -> str:
    """`header` is used only when `text` is empty."""
    if suffix in (".jsonl", ".ndjson"):
        result = f"{text.rstrip()}\n{_inline(case)}\n".lstrip()
    elif suffix == ".json":
        empty = "{\n" + "".join(f"  {line},\n" for line in _lines(header, quoted=True)) + '  "cases": []\n}\n'
        result = _into_json(text if text.strip() else empty, case)
    else:
        empty = "".join(f"{line}\n" for line in _lines(header, quoted=False)) + "cases: []\n"
        result = _into_yaml(text if text.strip() else empty, case)
    return re.sub(r"(?<!\r)\n", "\r\n", result) if "\r\n" in text else result


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(_lines(value, quoted=True)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return value.text if isinstance(value, FloatLiteral) else json.dumps(value, ensure_ascii=False)


def _lines(fields: Mapping[str, Any], quoted: bool) -> list[str]:
    return [f"{_inline(k) if quoted or not k.isidentifier() else k}: {_inline(v)}" for k, v in fields.items()]


def _before_bracket(text: str, bracket: int, case: Mapping[str, Any]) -> str:
    head = text[:bracket].rstrip()
    comma = "" if head.endswith(("[", ",")) else ","
    body = ",\n      ".join(_lines(case, quoted=True))
    return f"{head}{comma}\n    {{\n      {body}\n    }}\n  {text[bracket:]}"


def _into_json(text: str, case: Mapping[str, Any]) -> str:
    def skip(at: int) -> int:
        return between.end() if (between := _BETWEEN.match(text, at)) else at

    decoder = json.JSONDecoder()
    start, end = skip(0), len(text.rstrip())
    if text[start] == "{" and "cases" in json.loads(text):
        key, end = None, start + 1
        while key != "cases":
            key, end = decoder.raw_decode(text, skip(end))
            start = skip(end)
            end = decoder.raw_decode(text, start)[1]
    if text[start] != "[":  # A lone case, as PowerShell writes a list of one.
        text, end = f"{text[:start]}[{text[start:end]}]{text[end:]}", end + 2
    return _before_bracket(text, end - 1, case)


def _into_yaml(text: str, case: Mapping[str, Any]) -> str:
    import yaml

    node = yaml.compose(text, yaml.SafeLoader)
    if isinstance(node, yaml.MappingNode):
        node = next((value for key, value in node.value if key.value == "cases"), node)
    if node is None:
        head, indent, tail = text, "", ""
    elif not node.value:
        head, indent, tail = text[: node.start_mark.index].rstrip(" "), "  ", text[node.end_mark.index :].lstrip("\r\n")
    elif getattr(node, "flow_style", False):
        return _before_bracket(text, node.end_mark.index - 1, case)
    else:
        # A block ends where the next thing starts, or with the file.
        end = node.end_mark.index - (node.end_mark.column if node.end_mark.index < len(text) else 0)
        head, indent, tail = text[:end], " " * node.start_mark.column, text[end:]
    item = f"{indent}- " + f"\n{indent}  ".join(_lines(case, quoted=False))
    return head + ("\n" if head and not head.endswith("\n") else "") + f"{item}\n{tail}"
