"""YAML read as JSON's values, from the parser's events.

PyYAML's own loaders turn `no` into false, `007` into 7 and `1:30` into 90, keep the last of two equal keys, and put no
bound on nesting or on what aliases expand to.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from fleet.errors import InputError
from fleet.suite.scalars import AmbiguousScalar, YamlRoot, read_float
from fleet.suite.yaml_slips import key_without_colon_problem, refuse_cut_text, refuse_split_number

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[1-9][0-9]*[eE][-+]?[0-9]{1,2})")
_AMBIGUOUS = re.compile(r"(?i:yes|no|on|off)|[-+]?0[0-9]+|\+[0-9.]+|0x[0-9a-fA-F]+|0o[0-7]+|[0-9]+(?:_[0-9]+)+")
_NODE_BYTES = 32


class _YamlReader:
    def __init__(self, text: str, max_depth: int, max_bytes: int, refuse_slips: bool) -> None:
        self.text = text
        self.refuse_slips = refuse_slips
        self.events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.max_depth = max_depth
        self.max_bytes = max_bytes
        self.size = 0
        self.line = 1
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.root_key = ""
        self.root_key_of_anchor: dict[str, str] = {}
        self.anchored_root_keys: set[str] = set()
        self.unused_text_anchors: dict[str, int] = {}

    def next(self) -> Any:
        event: Any = next(self.events)
        self.line = event.start_mark.line + 1
        return event

    def document(self) -> Any:
        self.next()
        if isinstance(self.next(), yaml.StreamEndEvent):
            return None
        value, _ = self.node(self.next(), 0, None)
        self.next()
        if not isinstance(self.next(), yaml.StreamEndEvent):
            raise ValueError("a second document starts here; put all cases in one list")
        if self.refuse_slips and self.unused_text_anchors:
            anchor, self.line = next(iter(self.unused_text_anchors.items()))
            raise ValueError(f"YAML takes &{anchor} for an anchor, but nothing refers to it; put the text in quotes")
        if isinstance(value, dict):
            value = YamlRoot(value)
            value.anchored = self.anchored_root_keys
        return value

    def node(self, event: Any, depth: int, key: Any) -> tuple[Any, int]:
        """The value that starts with this event, and how many levels it has. `key` is the nearest key's event."""
        before = self.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise ValueError(f"*{event.anchor} names no finished anchor; put it in quotes if it is text")
            value, size, height = self.anchors[event.anchor]
            self.grow(size, depth + height)
            self.anchored_root_keys.add(self.root_key_of_anchor[event.anchor])
            self.unused_text_anchors.pop(event.anchor, None)
            return value, height
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise ValueError(f"the tag {event.tag} is not supported; put it in quotes if it is text")
        if isinstance(event, yaml.ScalarEvent):
            self.grow(_NODE_BYTES + len(event.value), depth)
            value, height = event.value if event.style or event.tag else _plain(event.value), 0
            if self.refuse_slips and key and not event.style and (isinstance(value, str) or not event.value):
                self.check_unquoted_text(event, key)
        else:
            self.grow(_NODE_BYTES, depth + 1)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value, height = self.sequence(depth + 1, key) if is_list else self.mapping(depth + 1, event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.size - before, height)
            self.root_key_of_anchor[event.anchor] = self.root_key
        return value, height

    def check_unquoted_text(self, event: Any, key: Any) -> None:
        if event.anchor:
            self.unused_text_anchors[event.anchor] = self.line
        self.line = event.end_mark.line + 1
        refuse_cut_text(self.text, event.end_mark.index, event.value, key.value, key.start_mark.column)

    def sequence(self, depth: int, key: Any) -> tuple[Any, int]:
        items, height = [], 0
        while not isinstance(event := self.next(), yaml.SequenceEndEvent):
            item, below = self.node(event, depth, key)
            if self.refuse_slips and type(item) is int:
                refuse_split_number(self.text, event.end_mark.index, item)
            items.append(item)
            height = max(height, below)
        return items, height + 1

    def mapping(self, depth: int, in_braces: bool) -> tuple[Any, int]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        height = 0
        while not isinstance(key := self.next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError("a key must be plain text; put a value that starts with { or [ in quotes")
            if key.value in own:
                raise ValueError(f'the key "{key.value}" appears twice')
            self.grow(len(key.value), depth)
            if depth == 1:
                self.root_key = key.value
            event = self.next()
            if self.refuse_slips and in_braces and not self.has_colon(key, event):
                raise ValueError(key_without_colon_problem(key.value))
            value, below = self.node(event, depth, key)
            height = max(height, below)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise ValueError("<< can only merge mappings")
                merged = source | merged
        return merged | own, height + 1

    def has_colon(self, key: Any, value: Any) -> bool:
        return ":" in self.text[key.end_mark.index : value.start_mark.index]

    def grow(self, size: int, depth: int) -> None:
        self.size += size
        if depth > self.max_depth:
            raise ValueError(f"it is nested more than {self.max_depth} levels deep")
        if self.size > self.max_bytes:
            raise ValueError(f"with its aliases expanded it is larger than {self.max_bytes // 2**20} MiB")


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return read_float(text)
    return AmbiguousScalar(text) if _AMBIGUOUS.fullmatch(text) else text


def parse_yaml(text: str, path: Path, max_depth: int, max_bytes: int, refuse_slips: bool = True) -> Any:
    try:
        reader = _YamlReader(text, max_depth, max_bytes, refuse_slips)
        return reader.document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "Indent with spaces, and put text that holds `: ` or starts with a symbol in single quotes."
        if re.search(r"(?m)(?:^ *-?|:)\xa0", text):
            advice = "The file has no-break spaces, as text copied from a web page does. Replace them with spaces."
        raise InputError(f"{path}, line {line}: this is not valid YAML ({error.problem}). {advice}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: this is not valid YAML ({str(error).splitlines()[0]}).") from None
    except ValueError as error:
        raise InputError(f"{path}, line {reader.line}: {error}.") from None
