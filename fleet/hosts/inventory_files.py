"""Refusing what Ansible would read, without a word, as something else than was meant.

These checks need a file's own spelling, which is gone once Ansible has parsed it. Their messages repeat no text.
"""

import re
from collections.abc import Collection, Iterator
from typing import NoReturn

import yaml

from fleet.errors import InputError

_TAG = "tag:yaml.org,2002:"
_NOT_TEXT = {f"{_TAG}{kind}" for kind in ("int", "float", "bool")}
_PLAIN_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9_]*)")
_MISSING_SPACE = re.compile(r"(vmid|fleet_\w+|ansible_\w+)[:=]")
_NEARLY_OURS = re.compile(r"(?i)\s*(fleet_\w+|vmid\b)")
_INI_WORD = re.compile(r"""(?:[^\s'"\\#]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|#""")
_CUT = "is cut short by a `#`, which begins a comment. Put the text in quotes, or two spaces before a real `# comment`."


def compose(content: str | bytes) -> yaml.Node | None:
    """The file's tree of nodes, in which each scalar keeps its spelling and position."""
    root: yaml.Node | None = yaml.compose(content, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return root


def nodes_below(root: yaml.Node | None) -> Iterator[yaml.Node]:
    """The node and every value within it, each once however many aliases lead to it."""
    seen, waiting = set(), [root] if root else []
    while waiting:
        if id(node := waiting.pop()) not in seen:
            seen.add(id(node))
            yield node
            if isinstance(node, yaml.MappingNode):
                waiting += [value for _, value in reversed(node.value)]
            elif isinstance(node, yaml.SequenceNode):
                waiting += reversed(node.value)


def check_yaml(content: str, path: str, used: Collection[str], texts: Collection[str], is_inventory: bool) -> bool:
    """Raises `InputError` for the first misreading, and returns whether the file is a YAML mapping at all.

    `used` names the variables that fleet reads, and `texts` those of them that hold prompts or commands.
    """
    content = content.removeprefix("\ufeff")
    try:
        root = compose(content)
    except (yaml.YAMLError, UnicodeError):
        return False
    if not isinstance(root, yaml.MappingNode):
        return False
    lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", content)
    for mapping in nodes_below(root):
        if isinstance(mapping, yaml.MappingNode):
            _check_keys(mapping, path, used)
            for key, value in mapping.value:
                if (name := str(key.value)) in used:
                    _check_numbers(name, value, path)
                if name in texts:
                    _check_comments(name, value, path, lines)
    if is_inventory and not any(key.value == "plugin" for key, _ in root.value):
        _check_groups(root, path)
    return True


def check_ini(content: str, path: str, texts: Collection[str]) -> None:
    """Raises `InputError` where Ansible would take part of a value for a comment, or a comment for part of a value."""
    section = ""
    for number, line in enumerate(map(str.strip, content.splitlines()), 1):
        if line.startswith("["):
            section = line.partition("]")[0]
        elif not line.startswith(("#", ";")):
            problem = _comment_in_value(line, texts) if section.endswith(":vars") else _value_in_comment(line, texts)
            if problem:
                raise InputError(f"{path}, line {number}: {problem}")


def check_names(variables: Collection[object]) -> None:
    """Raises `InputError` for `FLEET_MODEL` or `fleet_model:large`, which Ansible takes for other variables' names."""
    for name in map(str, variables):
        found = _NEARLY_OURS.match(name)
        if found and (meant := found[1].lower()) != name and not (name.isidentifier() and meant in variables):
            raise InputError(
                f"{meant} is written so that Ansible reads another name. Write it in lower case, remove any no-break "
                "space beside it, and in YAML put a space after its colon."
            )


def _value_in_comment(line: str, texts: Collection[str]) -> str | None:
    """On a host's line any unquoted `#` begins a comment, even within a word."""
    words = list(_INI_WORD.finditer(line))
    comment = next((index for index, word in enumerate(words) if word[0] == "#"), 0)
    if not comment or (last := words[comment - 1])[0].endswith(("'", '"')):
        return None
    name, rest = last[0].partition("=")[0], line[last.end() :]
    within_word = rest.startswith("#") and name.startswith("fleet_")
    return f"{name} {_CUT}" if within_word or (name in texts and _cuts(rest)) else None


def _comment_in_value(line: str, texts: Collection[str]) -> str | None:
    """In a `:vars` section an unquoted value runs to the end of its line."""
    name, _, value = map(str.strip, line.partition("="))
    comment = r"(?:\s\s|\t)[#;]\s" if name in texts else r"\s[#;]"
    if name.startswith("fleet_") and not value.startswith(("'", '"', "{", "[")) and re.search(comment, value):
        return f"the comment after {name} would be part of its value. Give it a line of its own, or quote the value."
    return None


def _cuts(rest_of_line: str) -> bool:
    """Whether what follows an unquoted text could be more of it. Two spaces, `#` and a space are plainly a comment."""
    return rest_of_line.lstrip().startswith("#") and not re.match(r"(?:\s{2,}|\t)#+(?:\s|$)", rest_of_line)


def _refuse(path: str, node: yaml.Node, problem: str) -> NoReturn:
    raise InputError(f"{path}, line {node.start_mark.line + 1}: {problem}")


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _check_keys(mapping: yaml.MappingNode, path: str, used: Collection[str]) -> None:
    seen, previous = set(), ""
    for key, value in mapping.value:
        name = str(key.value)
        if name in seen and key.tag != f"{_TAG}merge":
            _refuse(path, key, f"{name} is a duplicate key, and would replace the first. Remove or rename one.")
        seen.add(name)
        if mapping.flow_style and _is_unquoted(value) and not value.value:
            if found := _MISSING_SPACE.match(name):
                _refuse(path, key, f"{found[1]} needs a colon and a space before its value.")
            if previous in used:
                _refuse(path, key, f"{previous} is cut short by a comma. Put it in quotes.")
        previous = name if _is_unquoted(value) else ""


def _check_numbers(name: str, value: yaml.Node, path: str) -> None:
    for node in nodes_below(value):
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                if item.tag == f"{_TAG}bool" and item.value.lower() not in ("true", "false"):
                    _refuse(path, item, f"YAML reads {item.value} in {name} as true or false. Put it in quotes.")
        elif (node.tag == f"{_TAG}int" and not _PLAIN_INTEGER.fullmatch(node.value)) or (
            node.tag == f"{_TAG}float" and ":" in node.value
        ):
            number = yaml.safe_load(node.value)
            remedy = "Write a number without a leading zero, or put text in quotes."
            _refuse(path, node, f"YAML reads {node.value} in {name} as the number {number}. {remedy}")


def _check_comments(name: str, value: yaml.Node, path: str, lines: list[str]) -> None:
    for node in nodes_below(value):
        is_text = _is_unquoted(node) and (node is value or node.tag not in _NOT_TEXT)
        if is_text and node.end_mark.line < len(lines) and _cuts(lines[node.end_mark.line][node.end_mark.column :]):
            _refuse(path, node, f"{name} {_CUT}")


def _check_groups(groups: yaml.Node, path: str) -> None:
    """Ansible skips a variable that is written directly under a group."""
    if not isinstance(groups, yaml.MappingNode):
        return
    for group, body in groups.value:
        if isinstance(body, yaml.MappingNode):
            for key, value in body.value:
                if key.value == "children":
                    _check_groups(value, path)
                elif key.value == "vmid" or str(key.value).startswith("fleet_"):
                    _refuse(path, key, f"{key.value} is directly under the group {group.value}. Put it under `vars:`.")
