"""The record of a `--before` or `--after` playbook, whose hash lets the gate see that it changed."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import yaml

from fleet.errors import InputError
from fleet.files import sha256_of
from fleet.hosts import ansible_config
from fleet.hosts.inventory_files import compose, nodes_below
from fleet.results.config import Playbook

_INCLUDES = {"import_playbook", "import_tasks", "include_tasks", "include_vars", "vars_files"}
_COPIES = {"copy", "template", "unarchive", "script"}
_ROLES = {"roles", "import_role", "include_role", "dependencies"}
_NAMING_ARGUMENTS = ("file", "dir", "src", "cmd", "role", "name")
_SUBFOLDERS = ("", "files", "templates", "tasks", "vars")
_LOOKUP = re.compile(r"""\b(?:lookup|query|q)\(\s*['"](?:ansible\.builtin\.)?(?:file|template)['"],\s*['"]([^'"]+)""")
_OWN_FOLDER = re.compile(r"\{\{\s*playbook_dir\s*\}\}/")
_DEFAULT_ROLES_PATH = ("~/.ansible/roles", "/usr/share/ansible/roles", "/etc/ansible/roles")


def describe(when: Literal["before", "after"], path: Path | str) -> Playbook:
    """Raises `InputError` if the playbook is missing, unreadable or not YAML.

    The hash covers the file, then the files that it names outright. It does not depend on where the folder is.
    """
    playbook = Path(os.path.abspath(os.path.expanduser(path)))
    try:
        content = playbook.read_bytes()
        if not content.startswith(b"$ANSIBLE_VAULT") and not isinstance(compose(content), yaml.SequenceNode):
            raise InputError(f"{playbook} is not a playbook, which is a YAML list of plays. Check --{when}.")
        digest = hashlib.sha256(content)
        for file in _included(playbook):
            digest.update(os.fsencode(f"\0{file.name}\0{sha256_of(file)}"))
    except OSError as error:
        raise InputError(f"The --{when} playbook cannot be read: {error.filename}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        line = f", line {mark.line + 1}," if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(f"The playbook {playbook}{line} is not valid YAML. Correct it.") from None
    return Playbook(when=when, path=str(playbook), sha256=digest.hexdigest())


def _included(playbook: Path) -> Iterator[Path]:
    """Task files, variable files, roles, and the files and templates that tasks copy or look up; each once."""
    seen = {playbook.resolve()}
    waiting = [playbook.parent / "group_vars", playbook.parent / "host_vars", *_named_in(playbook, playbook.parent)]
    while waiting:
        path = waiting.pop()
        if not os.path.exists(path) or path.resolve() in seen:
            continue
        seen.add(path.resolve())
        if path.is_dir():
            waiting += sorted(child for child in path.iterdir() if child.name not in (".git", "__pycache__"))
        elif path.is_file():
            yield path
            if path.suffix in (".yml", ".yaml"):
                waiting += _named_in(path, playbook.parent)


def _named_in(file: Path, base: Path) -> Iterator[Path]:
    """Where Ansible would look for what this file names. A name that is a template is found nowhere."""
    try:
        root = compose(file.read_bytes())
    except yaml.YAMLError:  # A file that is only copied need not be valid.
        return
    folders = [parent / subfolder for parent in dict.fromkeys((file.parent, base)) for subfolder in _SUBFOLDERS]
    roles_path = ansible_config.paths("ANSIBLE_ROLES_PATH", "roles_path", os.pathsep) or _DEFAULT_ROLES_PATH
    role_folders = [file.parent / "roles", base / "roles", *(Path(path).expanduser() for path in roles_path), base]
    for node in nodes_below(root):
        if isinstance(node, yaml.ScalarNode):
            yield from (folder / name for name in _LOOKUP.findall(node.value) for folder in folders)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                action = str(key.value).removeprefix("ansible.builtin.")
                if action in _INCLUDES | _COPIES | _ROLES:
                    names = [_OWN_FOLDER.sub("", name) for name in _names(value) if name]
                    searched = role_folders if action in _ROLES else folders
                    yield from (folder / name for name in names for folder in searched)


def _names(node: yaml.Node) -> Iterator[str]:
    """The files or roles that an action's arguments name on the controller, in any of Ansible's spellings."""
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(item, yaml.MappingNode):
            arguments = {str(key.value): value.value for key, value in item.value if isinstance(value, yaml.ScalarNode)}
        elif isinstance(item, yaml.ScalarNode):
            arguments = dict(re.findall(r"\b(\w+)=(\S+)", _OWN_FOLDER.sub("", item.value)))
            arguments["cmd"] = item.value
        else:
            continue
        if arguments.get("remote_src", "no").lower() in ("no", "false"):
            for name in filter(None, map(arguments.get, _NAMING_ARGUMENTS)):
                yield name
                yield _OWN_FOLDER.sub("", name).partition(" ")[0]  # A script may be followed by its arguments.
