"""An SSH connection to a Proxmox node, made with paramiko and set up by the user's own OpenSSH configuration."""

import contextlib
import shlex
import socket
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import paramiko
from paramiko.hostkeys import HostKeyEntry

from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.hosts.ssh_options import LOGIN_S, NETWORK_SILENCE_S

_CONNECT_S = 10

SshSettings = dict[str, list[str]]


class Node:
    """It logs in at the first command, and again whenever the connection has been lost."""

    def __init__(self, host: str, user: str, port: int | None, key: str | None, ssh_args: Sequence[str]) -> None:
        self.name = host
        self._args = [*ssh_args, "-l", user, *(["-p", str(port)] if port else []), *(["-i", key] if key else [])]
        # Of the arguments, ssh passes only its configuration file on to a jump host.
        self._config = [word for pair in pairwise(ssh_args) if pair[0] == "-F" for word in pair]
        self._client: paramiko.SSHClient | None = None

    def run(self, command: str, stdin: bytes = b"") -> Completed:
        """No terminal is asked for, so binary data passes unchanged."""
        try:
            channel = self._transport().open_session(timeout=LOGIN_S)
            with ThreadPoolExecutor(2) as threads, channel:
                channel.exec_command(command)
                threads.submit(_send_stdin, channel, stdin)
                stderr = threads.submit(channel.makefile_stderr("rb").read)
                stdout = b"".join(iter(lambda: channel.recv(1 << 20), b""))
                return Completed(channel.recv_exit_status(), stdout, stderr.result().decode(errors="replace"))
        except (paramiko.SSHException, OSError, EOFError) as error:
            self.close()
            raise HostLost(
                f"SSH to its node {self.name} failed: {error}. Check fleet_node_host, fleet_node_user and your key."
            ) from None

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _transport(self) -> paramiko.Transport:
        transport = self._client.get_transport() if self._client else None
        if transport is None or not transport.is_active():
            self.close()
            self._client = paramiko.SSHClient()
            self._connect(self._client, self._settings())
            transport = self._client.get_transport()
            assert transport
            transport.set_keepalive(5)
        return transport

    def _settings(self) -> SshSettings:
        """`ssh -G` applies Host and Match blocks, includes and arguments just as ssh would, without connecting."""
        done = subprocess.run(["ssh", "-G", *self._args, "--", self.name], capture_output=True, text=True, timeout=30)
        if done.returncode:
            raise HostLost(f"ssh does not accept the settings for its node {self.name}: {done.stderr.strip()}")
        settings: SshSettings = {}
        for line in done.stdout.splitlines():
            name, _, value = line.partition(" ")
            settings.setdefault(name, []).append(value)
        return settings

    def _connect(self, client: paramiko.SSHClient, settings: SshSettings) -> None:
        host, port, user = settings["hostname"][0], int(settings["port"][0]), settings["user"][0]
        name = settings.get("hostkeyalias", [host if port == 22 else f"[{host}]:{port}"])[0]
        _check_host_keys(client, name, settings)
        keys = [Path(path).expanduser() for path in settings.get("identityfile", [])]
        try:
            client.connect(
                name,
                username=user,
                sock=_open_socket(host, port, user, settings, self._config),
                key_filename=[str(key) for key in keys if key.is_file()],
                look_for_keys=False,
                timeout=_CONNECT_S,
                banner_timeout=_CONNECT_S,
                auth_timeout=LOGIN_S,
            )
        except paramiko.BadHostKeyException:
            raise HostLost(
                f"the SSH host key of its node {name} has changed. If you reinstalled the node, "
                f"remove the old key with `ssh-keygen -R {name}`."
            ) from None
        except paramiko.SSHException as error:
            transport = client.get_transport()
            if not (transport and transport.is_active()):
                raise
            # paramiko reports its last try at reading a key, not the refusal.
            raise HostLost(
                f"its node {self.name} refused the login as {user} ({error}). Put your public key on the node, and "
                "give the key to ssh-agent if it has a passphrase."
            ) from None


def _send_stdin(channel: paramiko.Channel, stdin: bytes) -> None:
    with contextlib.suppress(OSError, EOFError):  # The command need not read its input.
        for start in range(0, len(stdin), 1 << 16):  # sendall copies what remains after each packet.
            channel.sendall(stdin[start : start + (1 << 16)])
        channel.shutdown_write()


def _open_socket(
    host: str, port: int, user: str, settings: SshSettings, config: list[str]
) -> socket.socket | paramiko.ProxyCommand:
    if jump := settings.get("proxyjump"):
        *earlier, last = jump[0].split(",")
        hops = ["-J", ",".join(earlier)] if earlier else []
        return paramiko.ProxyCommand(
            shlex.join(["ssh", *config, "-o", "BatchMode=yes", *hops, "-W", f"[{host}]:{port}", f"ssh://{last}"])
        )
    if proxy := settings.get("proxycommand"):
        command = proxy[0].replace("%h", host).replace("%p", str(port)).replace("%r", user)
        return paramiko.ProxyCommand(shlex.join(["sh", "-c", command]))
    connection = socket.create_connection((host, port), _CONNECT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # paramiko sends keep-alives, but does not notice when they go unanswered.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, NETWORK_SILENCE_S * 1000)
    return connection


def _check_host_keys(client: paramiko.SSHClient, name: str, settings: SshSettings) -> None:
    """Learn the key on first contact, unless the user forbids that, and refuse it when it has changed."""
    own = [Path(path).expanduser() for path in settings["userknownhostsfile"][0].split()]
    lines = []
    for file in filter(Path.is_file, [*own, *map(Path, settings["globalknownhostsfile"][0].split())]):
        found = subprocess.run(["ssh-keygen", "-F", name, "-f", file], capture_output=True, text=True, timeout=30)
        lines += [line for line in found.stdout.splitlines() if not line.startswith("#")]
    revoked = {line.split()[3] for line in lines if line.startswith("@revoked")}
    for line in lines:
        entry = None if line.startswith("@") else HostKeyEntry.from_line(line)
        if entry and entry.key and entry.key.get_base64() not in revoked:
            client.get_host_keys().add(name, entry.key.get_name(), entry.key)
    may_learn = not lines and settings["stricthostkeychecking"][0] not in ("yes", "true")
    client.set_missing_host_key_policy(_FirstContact(own[0] if may_learn else None))


class _FirstContact(paramiko.MissingHostKeyPolicy):
    """Adds an unknown host key to `known_hosts`, or refuses it if that is None."""

    def __init__(self, known_hosts: Path | None) -> None:
        self._known_hosts = known_hosts

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if self._known_hosts is None:
            raise HostLost(f"the SSH host key of its node {hostname} is not trusted. Add it to your known_hosts.")
        self._known_hosts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._known_hosts.open("a") as file:
            file.write(f"\n{hostname} {key.get_name()} {key.get_base64()}\n")
