"""Ansible as the way to hosts: the relay's playbook run, and the private socket that its plug-ins connect to."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from fleet.errors import InputError, OutageError
from fleet.files import shipped
from fleet.hosts import ansible_config, playbook_run
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.frames import SOCKET_VARIABLE, TARGETS_SOURCE, receive, send
from fleet.hosts.inventory import Inventory, InventoryHost, Target, Unreadable
from fleet.hosts.session_folder import session_folder

_log = logging.getLogger(__name__)

MAX_HOSTS = 512
_PCT = "fleet.bench.pct"


def default_inventory(given: Path | None) -> Path | None:
    """`-i`, `FLEET_INVENTORY`, `inventory/hosts.yml`, then Ansible's own setting. Commas join several sources."""
    if named := given or os.environ.get("FLEET_INVENTORY"):
        sources = _sources(Path(named))
        if missing := [source for source in sources if not os.path.exists(source)]:
            raise InputError(f"There is no inventory at {missing[0]}. Check the path, or write one with `fleet init`.")
        return Path(named).expanduser() if len(sources) == 1 else Path(",".join(sources))
    if (usual := Path("inventory/hosts.yml")).is_file():
        return usual
    configured = ansible_config.inventory_sources()
    return Path(",".join(configured)) if configured else None


def _sources(inventory: Path) -> list[str]:
    parts = [inventory] if inventory.expanduser().exists() else map(Path, filter(None, str(inventory).split(",")))
    return [os.path.abspath(part.expanduser()) for part in parts]


class Ansible:
    """Starts on entry, so that it loads and parses the inventory while the controller does other things."""

    def __init__(
        self,
        inventory: Path | None,
        pattern: str | None = None,
        user: str | None = None,
        private_key: str | Path | None = None,
    ) -> None:
        self._sources = _sources(inventory) if inventory else []
        self._pattern = pattern
        self._overrides = {"ansible_user": user} if user else {}
        if private_key:
            key = Path(private_key).expanduser().absolute()
            if not key.is_file():
                raise InputError(f"There is no SSH key at {key}. Check --private-key.")
            self._overrides |= {"ansible_ssh_private_key_file": str(key), "ansible_private_key_file": str(key)}
        self._connections: dict[str, AnsibleConnection] = {}
        self._inventory_plugin: socket.socket | None = None
        self._parsed: Future[dict[str, Any]] = Future()
        self._version = "unknown"
        self._output: list[str] = []
        self._logged: set[str] = set()
        self._launched = threading.Event()
        self._cancelled = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._folder = stack.enter_context(session_folder())
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(str(self._folder / "socket"))
            self._listener.listen(MAX_HOSTS)
            threading.Thread(target=self._accept_plugins, daemon=True).start()
            self._relay = threading.Thread(target=self._run_relay, daemon=True)
            self._relay.start()
            stack.callback(self._close)
            self._launched.wait()
            self._held = stack.pop_all()
        return self

    @property
    def scratch(self) -> Path:
        """A private folder that is removed on exit."""
        folder = self._folder / "scratch"
        folder.mkdir(exist_ok=True)
        return folder

    def inventory(self) -> Inventory:
        """Waits for Ansible to parse it. Raises `InputError` if it cannot be used."""
        parsed = self._parsed.result()
        if "failure" in parsed:
            raise InputError(f"The inventory {', '.join(self._sources)} cannot be used: {parsed['failure']}")
        _take_proxmox_vmids(parsed["hosts"].values())
        hosts = {name: InventoryHost(name, tuple(h["groups"]), _variables(h)) for name, h in parsed["hosts"].items()}
        group_vars = {group: _variables(shown) for group, shown in parsed["group_vars"].items()}
        return Inventory(hosts, tuple(parsed["matched"]), group_vars)

    def connect(self, targets: Sequence[Target]) -> dict[str, AnsibleConnection]:
        """Start a worker for each target. A connection is made by the first command that needs it."""
        described = self._describe(targets)
        if len(targets) > MAX_HOSTS:
            raise InputError(f"{len(targets)} hosts are more than the {MAX_HOSTS} that one run can hold.")
        self._connections = {target.name: AnsibleConnection(target) for target in targets}
        # A run's log is opened after Ansible has started, so what was learned then is written now.
        _log.info(
            "ansible-core %s; configuration %s; inventory %s",
            self._version,
            ansible_config.config_file(),
            self._sources,
        )
        _log.info("Connecting to %s", {target["name"]: target["vars"] for target in described})
        self._log_messages("\n".join(self._output))
        assert self._inventory_plugin
        with contextlib.suppress(OSError):
            send(self._inventory_plugin, {"targets": described})
        if not self._relay.is_alive():
            self._report_end()
        return dict(self._connections)

    def run_playbook(self, path: Path, targets: Sequence[Target]) -> dict[str, playbook_run.PlaybookFailure]:
        """Run a user's playbook on the targets alone, and return the hosts on which it did not finish, with the cause.

        It is a process of its own, so it can come before `connect` or after `dismiss`. Ctrl-C ends it.
        Raises `InputError` if it cannot be parsed or matches no target.
        """
        return playbook_run.run(self._playbook_job(path, targets))

    def check_playbook(self, path: Path, targets: Sequence[Target]) -> None:
        """Raise the `InputError` that `run_playbook` would, without touching a host."""
        playbook_run.check(self._playbook_job(path, targets))

    def _playbook_job(self, path: Path, targets: Sequence[Target]) -> playbook_run.PlaybookJob:
        described = self._describe(targets)
        for target in described:
            if (connection := self._connections.get(target["name"])) and connection.address:
                target["vars"]["ansible_host"] = connection.address
        inventory = self.inventory()
        profiles = [*(host.vars for host in inventory.hosts.values()), *inventory.group_vars.values()]
        key_variables = [name for one in profiles if isinstance(name := one.get("fleet_api_key_env"), str)]
        return playbook_run.PlaybookJob(Path(os.path.abspath(path)), self._sources, described, key_variables)

    def _describe(self, targets: Sequence[Target]) -> list[dict[str, Any]]:
        """The targets as the inventory plug-in takes them, with `--user` and `--private-key` applied."""
        inventory = self.inventory()
        described = []
        for target in targets:
            listed = inventory.hosts.get(target.name)
            variables = {**target.vars, **self._overrides}
            if {**(listed.vars if listed else {}), **variables}.get("ansible_connection") == "pct":
                variables["ansible_connection"] = _PCT
            described.append(asdict(target) | {"vars": variables})
        return described

    def dismiss(self) -> None:
        """Tell Ansible to end, without waiting for it. No command can be run after this."""
        self._cancelled = not self._connections or not all(connection.idle for connection in self._connections.values())
        for connection in self._connections.values():
            connection.dismiss()

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.dismiss()
            if not self._cancelled:
                self._relay.join(10)

    def _close(self) -> None:
        for connection in self._connections.values():
            connection.hang_up()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        if self._inventory_plugin:
            self._inventory_plugin.close()
        self._cancelled = True
        self._relay.join(2)

    def _accept_plugins(self) -> None:
        while True:
            try:
                plugin, _ = self._listener.accept()
            except OSError:
                return
            with contextlib.suppress(OSError):
                hello, _ = receive(plugin)
                if hello["role"] == "host":
                    self._connections[hello["name"]].attach(plugin)
                else:
                    self._inventory_plugin = plugin
                    self._version = hello["version"]
                    send(plugin, {"sources": self._sources, "pattern": self._pattern})
                    self._parsed.set_result(receive(plugin)[0])

    def _run_relay(self) -> None:
        try:
            self._ansible_runner().run()
        except Exception as error:
            self._output.append(f"[ERROR]: {error!r}")
        finally:
            self._launched.set()
            self._report_end()

    def _ansible_runner(self) -> Any:
        from ansible_runner.interface import init_runner

        environment = ansible_config.environment(self._folder, self._sources) | {
            SOCKET_VARIABLE: str(self._folder / "socket"),
            "ANSIBLE_TASK_TIMEOUT": "0",
            # The inventory plug-in refuses a repeated key. Ansible's own check takes a merge key's override for one.
            "ANSIBLE_DUPLICATE_YAML_DICT_KEY": "ignore",
        }
        runner = init_runner(
            private_data_dir=str(self._folder),
            playbook=str(shipped("playbooks") / "relay.yml"),
            inventory=[*self._sources, TARGETS_SOURCE],
            forks=MAX_HOSTS,
            envvars=environment,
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
        config.command[:0] = ansible_config.launcher()
        for name in ansible_config.WITHHELD:
            config.env.pop(name, None)
        # ansible-runner writes the whole environment, keys and all, to this file. A pipe keeps it off the disk.
        record = Path(config.artifact_dir, "command")
        os.mkfifo(record, 0o600)
        threading.Thread(target=record.read_bytes, daemon=True).start()
        return runner

    def _on_status(self, status: dict[str, Any], runner_config: object) -> None:
        if status["status"] == "running":
            self._launched.set()

    def _on_event(self, event: dict[str, Any]) -> bool:
        data = event.get("event_data", {})
        if event["event"] in ("runner_on_failed", "runner_on_unreachable") and data["host"] in self._connections:
            _log.warning("Ansible cannot use %s: %s", data["host"], data["res"].get("msg"))
            self._connections[data["host"]].fail(f"Ansible cannot use it: {data['res'].get('msg')}")
        elif len(self._output) < 500:
            self._output.append(event.get("stdout", ""))
            if self._connections:
                self._log_messages(self._output[-1])
        return False  # Nothing is written to disk.

    def _log_messages(self, output: str) -> None:
        for message in ansible_config.messages(output):
            if message not in self._logged:
                self._logged.add(message)
                _log.info("Ansible says: %s", message)

    def _report_end(self) -> None:
        """Ansible has exited, so whoever still waits for the inventory or for a worker is told why."""
        self._log_messages("\n".join(self._output))
        said = ansible_config.failure_in("\n".join(self._output))
        for connection in self._connections.values():
            connection.fail(f"Ansible ended early. {said}")
        if self._parsed.done():
            return
        if self._sources and "parse" in said:
            self._parsed.set_result({"failure": said})
        else:
            self._parsed.set_exception(OutageError(f"Ansible did not start. {said}"))


def _take_proxmox_vmids(hosts: Collection[dict[str, Any]]) -> None:
    """The community.proxmox inventory names the VMID `proxmox_vmid`.

    It lists every guest, so its entry is passed over where the user has written another with the same `vmid`.
    """
    written = {str(host["vars"]["vmid"]) for host in hosts if "vmid" in host["vars"]}
    for host in hosts:
        vmid = host["vars"].get("proxmox_vmid")
        if vmid is not None and (str(vmid) not in written or {"agents", "sandboxes"} & set(host["groups"])):
            host["vars"].setdefault("vmid", vmid)


def _variables(shown: dict[str, Any]) -> dict[str, Any]:
    variables = {name: value for name, value in shown["vars"].items() if name != "proxmox_vmid"}
    for name, cause in shown["unreadable"].items():
        variables[name] = Unreadable(
            f"{name} cannot be rendered: {cause.rstrip('.')}. If its braces are meant as text, write !unsafe before "
            "the value, or put them between {% raw %} and {% endraw %}."
        )
    return variables
