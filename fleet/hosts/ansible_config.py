"""How fleet starts Ansible: the user's settings that it adds to, the environment, and reading Ansible's messages.

A setting given in the environment replaces the one in ansible.cfg, so fleet reads those that it only wants to extend.
"""

import configparser
import locale
import logging
import os
import re
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from fleet.errors import InputError
from fleet.files import shipped
from fleet.hosts.session_folder import SSH_SOCKETS

_log = logging.getLogger(__name__)

WITHHELD = ("FLEET_API_KEY", "FLEET_JUDGE_API_KEY", "PROXMOX_TOKEN_SECRET")
"""The environment variables that Ansible never gets."""

# Left to itself Ansible reads a YAML file twice, and adds the INI parser's complaints to any error in it.
_YAML, _ANY_PARSER = "yaml,auto", "script,auto,yaml,ini,toml"
_PARSERS = {".yml": _YAML, ".yaml": _YAML, ".json": _YAML, ".ini": "ini"}


def config_file() -> Path | None:
    """The first that exists, in Ansible's order. Like Ansible, it distrusts a folder that anyone can write to."""
    named = Path(os.environ.get("ANSIBLE_CONFIG") or os.devnull).expanduser()
    candidates = [named / "ansible.cfg" if named.is_dir() else named]
    if not Path.cwd().stat().st_mode & stat.S_IWOTH:
        candidates.append(Path("ansible.cfg"))
    candidates += [Path("~/.ansible.cfg").expanduser(), Path("/etc/ansible/ansible.cfg")]
    return next((path.absolute() for path in candidates if os.path.isfile(path) and os.access(path, os.R_OK)), None)


def setting(variable: str, key: str, section: str = "defaults") -> str | None:
    """One of Ansible's settings, from the environment variable or else from ansible.cfg."""
    if os.environ.get(variable) or not (path := config_file()):
        return os.environ.get(variable) or None
    parser = configparser.ConfigParser(inline_comment_prefixes=(";",), interpolation=None)
    try:
        parser.read_string(path.read_text("utf-8", "replace"))
    except configparser.Error as error:  # Its message quotes the line, which may hold a secret.
        raise InputError(f"{path} is not a valid INI file. `ansible-config dump` shows what is wrong.") from error
    return parser.get(section, key, fallback="").strip("\"'") or None


def paths(variable: str, key: str, separator: str) -> list[str]:
    """A setting that lists paths, made absolute. Those in ansible.cfg are relative to that file."""
    config = None if os.environ.get(variable) else config_file()
    base = config.parent if config else Path.cwd()
    listed = filter(None, (part.strip() for part in (setting(variable, key) or "").split(separator)))
    return [os.path.normpath(base / os.path.expanduser(os.path.expandvars(part))) for part in listed]


def inventory_sources() -> list[str]:
    """The inventories that the user has configured for Ansible. Like Ansible, it passes over one that is missing."""
    sources = paths("ANSIBLE_INVENTORY", "inventory", ",")
    for missing in (source for source in sources if not os.path.exists(source)):
        _log.warning("Ansible's configuration names the inventory %s, which does not exist", missing)
    return list(filter(os.path.exists, sources))


def launcher() -> list[str]:
    """What goes before `ansible-playbook ...`, so that it is the one installed beside fleet."""
    return [sys.executable, "-P", str(shipped("playbooks") / "launch.py")]


def environment(folder: Path, sources: Sequence[str]) -> dict[str, str]:
    """What the relay and users' playbooks both add to the environment. `folder` is a session's."""
    suffix = Path(sources[0]).suffix if len(sources) == 1 else ""
    parsers = setting("ANSIBLE_INVENTORY_ENABLED", "enable_plugins", "inventory") or _PARSERS.get(suffix.lower())
    vars_plugins = setting("ANSIBLE_VARS_ENABLED", "vars_plugins_enabled") or "host_group_vars"
    added = {
        "ANSIBLE_INVENTORY_ENABLED": f"fleet.bench.targets,{parsers or _ANY_PARSER}",
        "ANSIBLE_VARS_ENABLED": f"{vars_plugins},fleet.bench.overrides",
        "ANSIBLE_REMOTE_USER": setting("ANSIBLE_REMOTE_USER", "remote_user") or "root",
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "True",
        "ANSIBLE_HOST_KEY_CHECKING": "True",
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(folder / SSH_SOCKETS),
        "ANSIBLE_LOCAL_TEMP": str(folder / "tmp"),
        "ANSIBLE_NOCOLOR": "True",
        # Its terminal is not the user's, so a prompt that ansible.cfg asks for would wait for ever.
        **dict.fromkeys(("ANSIBLE_ASK_PASS", "ANSIBLE_ASK_VAULT_PASS", "ANSIBLE_BECOME_ASK_PASS"), "False"),
    }
    if suffix != suffix.lower() and _PARSERS.get(suffix.lower()) == _YAML:
        added["ANSIBLE_YAML_FILENAME_EXT"] = f".yml,.yaml,.json,{suffix}"
    if locale.getencoding().upper() != "UTF-8":  # Ansible refuses any other.
        added["LC_ALL"] = "C.UTF-8"
    return added


def messages(output: str) -> list[str]:
    """Ansible's warnings, errors and their positions, without the lines that it quotes: they may hold secrets."""
    lines = re.findall(r"^(?:\[(?:WARNING|ERROR)\]: |ERROR: |(?=Origin: /))(.+?)\r?$", output, re.MULTILINE)
    return [re.sub(r"(host definition|assignment, got:|key=value, got:) .*", r"\1 ...", line) for line in lines]


def failure_in(output: str) -> str:
    """Why Ansible ended, as far as its output tells."""
    return "\n".join(dict.fromkeys(messages(output)))[:1500] or output.strip()[-500:]
