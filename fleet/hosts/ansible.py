"""One playbook run, and the private socket over which its plug-ins take the controller's orders."""

import contextlib
import locale
import os
import re
import socket
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from fleet.errors import InputError, OutageError
from fleet.files import shipped
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.frames import SOCKET_VARIABLE, receive, send
from fleet.hosts.inventory import Inventory, InventoryHost, Target
from fleet.hosts.session_folder import SSH_SOCKETS, session_folder

MOST_HOSTS = 512
_WITHHELD = ("FLEET_API_KEY", "PROXMOX_TOKEN_SECRET")
# Left to itself Ansible reads a YAML file twice, and adds the INI parser's complaints to any error in it.
_YAML, _ANY_PARSER = "yaml,auto", "script,auto,yaml,ini,toml"
_PARSERS = {".yml": _YAML, ".yaml": _YAML, ".json": _YAML, ".ini": "ini"}


def default_inventory(given: Path | None) -> Path | None:
    named = given or os.environ.get("FLEET_INVENTORY")
    if not named:
        usual = Path("inventory/hosts.yml")
        return usual if usual.is_file() else None
    path = Path(named).expanduser()
    if not path.exists():
        raise InputError(f"There is no inventory at {path}. Check the path, or write one with `fleet init`.")
    return path


class Ansible:
    """Starts on entry, so that it loads and parses the inventory while the controller does other things."""

    def __init__(
        self,
        inventory: Path | None,
        pattern: str | None = None,
        user: str | None = None,
        private_key: str | Path | None = None,
    ) -> None:
        self._sources = [os.path.abspath(inventory)] if inventory else []
        self._pattern = pattern
        self._overrides = {"ansible_user": user} if user else {}
        if private_key:
            key = Path(private_key).expanduser().absolute()
            if not key.is_file():
                raise InputError(f"There is no SSH key at {key}. Check --private-key.")
            self._overrides |= {"ansible_ssh_private_key_file": str(key), "ansible_private_key_file": str(key)}
        self._links: dict[str, AnsibleConnection] = {}
        self._parser: socket.socket | None = None
        self._parsed: Future[dict[str, Any]] = Future()
        self._output: list[str] = []
        self._launched = threading.Event()
        self._cancelled = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._folder = stack.enter_context(session_folder())
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(str(self._folder / "socket"))
            self._listener.listen(MOST_HOSTS)
            threading.Thread(target=self._admit, daemon=True).start()
            self._playbook = threading.Thread(target=self._play, daemon=True)
            self._playbook.start()
            stack.callback(self._end)
            self._launched.wait()
            self._held = stack.pop_all()
        return self

    @property
    def scratch(self) -> Path:
        """A private folder that goes when the session does."""
        folder = self._folder / "scratch"
        folder.mkdir(exist_ok=True)
        return folder

    def inventory(self) -> Inventory:
        parsed = self._parsed.result()
        if "failure" in parsed:
            raise InputError(f"The inventory {', '.join(self._sources)} cannot be used: {parsed['failure']}")
        hosts = {name: InventoryHost(name, tuple(h["groups"]), h["vars"]) for name, h in parsed["hosts"].items()}
        return Inventory(hosts, tuple(parsed["matched"]), parsed["group_vars"])

    def connect(self, targets: Sequence[Target]) -> dict[str, AnsibleConnection]:
        """Start a worker for each target. A connection is made by the first command that needs it."""
        self.inventory()
        if len(targets) > MOST_HOSTS:
            raise InputError(f"{len(targets)} hosts are more than the {MOST_HOSTS} that one run can hold.")
        self._links = {target.name: AnsibleConnection(target) for target in targets}
        assert self._parser
        with contextlib.suppress(OSError):
            send(self._parser, {"targets": [{**asdict(t), "vars": {**t.vars, **self._overrides}} for t in targets]})
        if not self._playbook.is_alive():
            self._give_up()
        return dict(self._links)

    def dismiss(self) -> None:
        """Let Ansible wind down, while the controller does what needs no host."""
        self._cancelled = not self._links or not all(link.idle for link in self._links.values())
        for link in self._links.values():
            link.dismiss()

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.dismiss()
            if not self._cancelled:
                self._playbook.join(10)

    def _end(self) -> None:
        for link in self._links.values():
            link.hang_up()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        if self._parser:
            self._parser.close()
        self._cancelled = True
        self._playbook.join(2)

    def _admit(self) -> None:
        while True:
            try:
                plugin, _ = self._listener.accept()
            except OSError:
                return
            with contextlib.suppress(OSError):
                hello, _ = receive(plugin)
                if hello["role"] == "host":
                    self._links[hello["name"]].attach(plugin)
                else:
                    self._parser = plugin
                    send(plugin, {"sources": self._sources, "pattern": self._pattern})
                    self._parsed.set_result(receive(plugin)[0])

    def _play(self) -> None:
        try:
            self._runner().run()
        except Exception as error:
            self._output.append(f"[ERROR]: {error!r}")
        finally:
            self._launched.set()
            self._give_up()

    def _runner(self) -> Any:
        from ansible_runner.interface import init_runner

        runner = init_runner(
            private_data_dir=str(self._folder),
            playbook=str(shipped("playbooks") / "relay.yml"),
            inventory=[*self._sources, "fleet-targets,"],
            forks=MOST_HOSTS,
            envvars=self._environment(),
            suppress_env_files=True,
            quiet=True,
            fact_cache_type="memory",
            event_handler=self._on_event,
            status_handler=self._on_status,
            cancel_callback=lambda: self._cancelled,
        )
        config = runner.config
        config.pexpect_timeout = 0.05
        config.suppress_output_file = True
        config.cwd = os.getcwd()  # Where the user's ansible.cfg and relative paths are.
        config.command[:0] = [sys.executable, "-P", str(shipped("playbooks") / "launch.py")]
        for name in _WITHHELD:
            config.env.pop(name, None)
        # ansible-runner writes the whole environment, keys and all, to this file. A pipe keeps it off the disk.
        record = Path(config.artifact_dir, "command")
        os.mkfifo(record, 0o600)
        threading.Thread(target=record.read_bytes, daemon=True).start()
        return runner

    def _environment(self) -> dict[str, str]:
        suffix = "".join(Path(source).suffix for source in self._sources)
        plugins = os.environ.get("ANSIBLE_INVENTORY_ENABLED") or _PARSERS.get(suffix.lower(), _ANY_PARSER)
        spelt = {"ANSIBLE_YAML_FILENAME_EXT": f".yml,.yaml,.json,{suffix}"} if plugins == _YAML else {}
        in_utf8 = {} if locale.getencoding().upper() == "UTF-8" else {"LC_ALL": "C.UTF-8"}  # Ansible insists.
        return {
            **spelt,
            **in_utf8,
            "ANSIBLE_DUPLICATE_YAML_DICT_KEY": "error",  # Otherwise the second host of one name replaces the first.
            SOCKET_VARIABLE: str(self._folder / "socket"),
            "ANSIBLE_INVENTORY_ENABLED": f"fleet_targets,{plugins}",
            "ANSIBLE_INVENTORY_PLUGINS": _before(shipped("playbooks") / "inventory_plugins", "INVENTORY"),
            "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "True",
            "ANSIBLE_HOST_KEY_CHECKING": "True",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self._folder / SSH_SOCKETS),
            "ANSIBLE_LOCAL_TEMP": str(self._folder / "tmp"),
            "ANSIBLE_TASK_TIMEOUT": "0",
            "ANSIBLE_NOCOLOR": "True",
            # Its terminal is not the user's, so a prompt that ansible.cfg asks for would wait for ever.
            **dict.fromkeys(("ANSIBLE_ASK_PASS", "ANSIBLE_ASK_VAULT_PASS", "ANSIBLE_BECOME_ASK_PASS"), "False"),
        }

    def _on_status(self, status: dict[str, Any], runner_config: object) -> None:
        if status["status"] == "running":
            self._launched.set()

    def _on_event(self, event: dict[str, Any]) -> bool:
        data = event.get("event_data", {})
        if event["event"] in ("runner_on_failed", "runner_on_unreachable") and data["host"] in self._links:
            self._links[data["host"]].fail(f"Ansible cannot use it: {data['res'].get('msg')}")
        elif len(self._output) < 500:
            self._output.append(event.get("stdout", ""))
        return False  # Nothing is written to disk.

    def _give_up(self) -> None:
        said = _complaints("\n".join(self._output))
        for link in self._links.values():
            link.fail(f"Ansible ended early. {said}")
        if self._parsed.done():
            return
        if self._sources and "parse" in said:
            self._parsed.set_result({"failure": said})
        else:
            self._parsed.set_exception(OutageError(f"Ansible did not start. {said}"))


def _before(folder: Path, kind: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(f"ANSIBLE_{kind}_PLUGINS")]))


def _complaints(output: str) -> str:
    """Ansible's messages and their places, without the lines that it quotes from the file: they may hold secrets."""
    lines = re.findall(r"^(?:\[(?:WARNING|ERROR)\]: |ERROR: |(?=Origin: /))(.+?)\r?$", output, re.MULTILINE)
    return "\n".join(dict.fromkeys(lines))[:1500] or output.strip()[-500:]
