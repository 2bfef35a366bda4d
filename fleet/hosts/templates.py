"""Telling an Ansible template from a prompt or command that merely holds braces."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from fleet.errors import InputError
from fleet.hosts.ansible_config import WITHHELD

TEXT_VARIABLES = ("fleet_system_prompt", "fleet_params", "fleet_command", "fleet_setup", "fleet_version_command")
"""The variables that hold the user's own words."""

_LOOKUPS = ("lookup", "query", "q")
_FIRST_NAME = re.compile(r"\{\{-?\s*([A-Za-z_]\w*)(\s*\()?")


def is_template(text: str, variables: Collection[str], known: Collection[str]) -> bool:
    """Whether its braces use a lookup or one of the host's `variables`. Any other, as in `Dear {{ name }}`, are text.

    Raises `InputError` if that is in doubt: it has braces of both kinds, or a name that is like a `known` one, which
    some host in the inventory has.
    """
    if "{{" not in text and "{%" not in text:
        return False
    jinja = Environment()
    try:
        tree = jinja.parse(text)
        tokens = {kind for _, kind, _ in jinja.lex(text)}
    except (TemplateSyntaxError, RecursionError):
        if any(name in (_LOOKUPS if called else known) for name, called in _FIRST_NAME.findall(text)):
            raise InputError("it uses a variable or a lookup, but is not a valid template") from None
        return False
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    shown = [part for output in tree.find_all(nodes.Output) for part in output.nodes]
    alone = {part.name for part in shown if isinstance(part, nodes.Name)} - assigned
    # Standing alone, `{{ query }}` would become the lookup function, and `{{ groups }}` the whole inventory.
    undefined = {name for name in alone if name not in variables or name == "groups"}
    names = {name.name for name in tree.find_all(nodes.Name)} - assigned
    if not ("raw_begin" in tokens or any(name in variables for name in names - undefined) or _uses_ansible(tree)):
        for name in sorted(names):
            if meant := difflib.get_close_matches(name, known, 1, 0.87):
                raise InputError(f"{name} is undefined for this host, but the inventory has {meant[0]}")
        return False
    computed = [part for part in shown if not isinstance(part, nodes.TemplateData | nodes.Name)]
    if "comment_begin" in tokens or any(not part.find(nodes.Name) for part in computed):
        raise InputError("it is a template, and also has braces that name no variable, which rendering would change")
    if undefined:
        raise InputError(f"{min(undefined)} is undefined")
    if withheld := [constant.value for constant in tree.find_all(nodes.Const) if constant.value in WITHHELD]:
        raise InputError(f"it looks up {withheld[0]}, which Ansible is not given because results would store it")
    return True


def _uses_ansible(tree: nodes.Template) -> bool:
    """Whether it calls a lookup, or gives a default for a variable that may be undefined."""
    called = [call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)]
    filters = [used.name for used in tree.find_all(nodes.Filter)]
    return any(name in _LOOKUPS for name in called) or "default" in filters or "d" in filters


def variables_behind(names: Iterable[str], variables: Mapping[str, Any]) -> set[str]:
    """Those names, and the variables that their templates mention, at any depth."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in variables and name not in found:
            found.add(name)
            for text in _strings(variables[name]):
                for expression in text.split("{{")[1:]:
                    waiting += re.findall(r"[A-Za-z_]\w*", expression.partition("}}")[0])
    return found


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
