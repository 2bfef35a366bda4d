"""The controller's end of one host's relay."""

import contextlib
import logging
import re
import socket
import threading
from typing import Any

from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.hosts.frames import receive, send
from fleet.hosts.inventory import Target

_log = logging.getLogger(__name__)

_ARRIVAL_S = 300

_CAUSES = (
    (
        r"HOST IDENTIFICATION HAS CHANGED|Host key for \S+ has changed",
        "its SSH host key has changed. If you rebuilt it, remove the old key with `ssh-keygen -R ADDRESS`",
    ),
    (r"Host key verification failed", "its SSH host key is not trusted. Connect once with ssh to check it"),
    (r"Permission denied \(", "SSH refused the login. Check --user and --private-key, or the inventory"),
    (r"Could not resolve hostname \S+", "its name does not resolve. Give it an `ansible_host` or a `vmid`"),
    (r"connect to host \S+ port \d+: .*", "SSH cannot {}. Is it running, with sshd?"),
)


class _WorkerGone(HostLost):
    final = True


class AnsibleConnection:
    """A `Connection` to a host, through its Ansible worker. It runs one command at a time."""

    def __init__(self, target: Target) -> None:
        self.name = target.name
        self.address: str | None = None
        """The address that `reconnect` was last given, in place of the target's own."""
        self._target = target
        self._socket: socket.socket | None = None
        self._arrived = threading.Event()
        self._failure = "Ansible did not start its task in time"
        self._lock = threading.Lock()
        self._unanswered = 0

    def attach(self, worker: socket.socket) -> None:
        send(worker, {"ssh_options": self._target.ssh_options})
        self._socket = worker
        self._arrived.set()

    def fail(self, why: str) -> None:
        """Ansible has given this host up, so its worker will not come."""
        if not self._arrived.is_set():
            self._failure = why
            self._arrived.set()

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        answer, stdout = self._ask({"do": "run", "command": command}, stdin, timeout)
        return Completed(answer["code"], stdout, answer["stderr"].encode("utf-8", "replace").decode())

    def reconnect(self, address: str | None = None) -> None:
        """Drop the shared connection, as is needed after a reset. The next command makes a new one."""
        self.address = address or self.address
        self._ask({"do": "reconnect", "address": address}, b"", 60)

    def dismiss(self) -> None:
        """Tell an idle worker to end. One that is busy ends Ansible when it is hung up on."""
        if self._socket and not self._unanswered:
            with contextlib.suppress(OSError):
                send(self._socket, {"do": "leave"})

    def hang_up(self) -> None:
        self.fail("the run has ended")
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()

    @property
    def idle(self) -> bool:
        return self._arrived.is_set() and not self._unanswered

    def _ask(self, order: dict[str, Any], payload: bytes, timeout: float) -> tuple[dict[str, Any], bytes]:
        self._arrived.wait(_ARRIVAL_S)
        if not self._socket:
            raise _WorkerGone(f"{self.name}: {self._failure}")
        with self._lock:
            try:
                self._socket.settimeout(timeout)
                while self._unanswered:  # The answer to a command that was given up on.
                    receive(self._socket)
                    self._unanswered -= 1
                self._unanswered = 1
                send(self._socket, order, payload)
                answer, stdout = receive(self._socket)
                self._unanswered = 0
            except TimeoutError:
                _log.info("%s did not answer within %g s", self.name, timeout)
                raise HostLost(f"{self.name} did not answer within {timeout:g} s") from None
            except OSError:
                raise _WorkerGone(f"{self.name}: its Ansible worker has ended") from None
        if "lost" in answer:
            _log.info("The connection to %s failed: %s", self.name, " ".join(answer["lost"].split())[:1000])
            raise HostLost(f"{self.name} is unreachable: {connection_failure(answer['lost'])}")
        return answer, stdout


def connection_failure(report: str) -> str:
    """The cause and the remedy, from what Ansible or ssh reported."""
    for pattern, explanation in _CAUSES:
        if found := re.search(pattern, report):
            return explanation.format(found[0].strip())
    return " ".join(report.rpartition("reached over ssh:")[2].split())[:400] or "the connection was cut"
