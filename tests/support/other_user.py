"""A bubblewrap machine whose controller is an ordinary user with one id, for tests that run as root."""

import multiprocessing
import os
import threading

from fleet.errors import FleetError
from fleet.sandbox.bubblewrap.launch import sources
from fleet.sandbox.bubblewrap.machine import local_machines

NOBODY = 65534


def _serve(connection):
    sources()  # The checkout may be in root's home.
    os.chdir("/")
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.environ.update(HOME="/nonexistent", LOGNAME="nobody", TMPDIR="/tmp", PATH="/usr/local/bin:/usr/bin:/bin")
    (machine,) = local_machines(1)
    method = None
    while method != "close":
        method, arguments = connection.recv()
        try:
            connection.send(getattr(machine, method)(*arguments))
        except FleetError as error:
            connection.send(error)


class OtherUsersMachine:
    name, kind, vmid = "bubblewrap-1", "bubblewrap", None

    def __init__(self):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._lock = threading.Lock()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def _call(self, method, *arguments):
        with self._lock:
            self._connection.send((method, arguments))
            answer = self._connection.recv()
        if isinstance(answer, FleetError):
            raise answer
        return answer

    def reset(self, shape):
        return self._call("reset", shape)

    def run(self, command, stdin=b"", timeout=60):
        return self._call("run", command, stdin, timeout)

    def close(self):
        self._call("close")
        self.process.join()
