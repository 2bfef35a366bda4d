"""A clean machine on loan: run commands there, and move files in and out."""

import posixpath
import tarfile
from pathlib import Path
from shlex import quote

from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.sandbox.archive import MAX_ENTRIES, Fetched, pack, unpack
from fleet.sandbox.machine import Gone, Machine

GET_LIMIT = 64 << 20
_TRANSFER_S = 600
_MISSING = 44


class Sandbox:
    """Every method raises `HostLost` if the machine is gone or cannot do as it is told. Paths there are absolute."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.used = False
        """Whether anything was run, so that it needs a reset."""
        self.given_back = False

    @property
    def name(self) -> str:
        return self._machine.name

    @property
    def vmid(self) -> int | None:
        return self._machine.vmid

    @property
    def kind(self) -> str:
        return self._machine.kind

    def run(self, command: str, stdin: bytes = b"", timeout: float = 60) -> Completed:
        """Run `command` with `/bin/sh` as root. A service that is to stay up must redirect its three streams."""
        if self.given_back:
            raise Gone(f"{self.name} has been given back.")
        self.used = True
        return self._machine.run(command, stdin, timeout)

    def check(self, command: str, doing: str, stdin: bytes = b"", timeout: float = 60) -> bytes:
        """The output of a command that must succeed. `doing` completes "could not ..."."""
        done = self.run(command, stdin, timeout)
        if done.code:
            raise HostLost(f"{self.name} could not {doing}: {done.stderr.strip()[-500:] or f'exit code {done.code}'}")
        return done.stdout

    def put(self, source: Path | bytes, destination: str, mode: int | None = None) -> None:
        """Write bytes or a file as `destination`, or merge a folder's contents into it. Parents are made."""
        there = quote(destination)
        if isinstance(source, Path) and source.is_dir():
            content = pack(source)
            command = f"mkdir -p {there} && tar -xpf - --no-same-owner -C {there}"
        else:
            content = source if isinstance(source, bytes) else source.read_bytes()
            if mode is None:
                mode = 0o644 if isinstance(source, bytes) else source.stat().st_mode & 0o777
            # Removing it first keeps the write from following a link that was planted there.
            command = (
                f"mkdir -p {quote(posixpath.dirname(destination))} && rm -f {there} && "
                f"(umask 077 && head -c {len(content)} > {there})"
            )
        if mode is not None:
            command += f" && chmod {mode:o} {there}"
        self.check(f"umask 022 && {command}", f"store {destination}", content, _TRANSFER_S)

    def read(self, path: str, limit: int = 1 << 20) -> bytes | None:
        """The first `limit` bytes of a plain file, or None if there is none."""
        there = quote(path)
        done = self.run(f"[ -f {there} ] && [ ! -L {there} ] && head -c {limit} {there}", timeout=_TRANSFER_S)
        return None if done.code else done.stdout[:limit]

    def get(self, source: str, destination: Path, limit: int = GET_LIMIT) -> Fetched:
        """Copy a file to `destination`, or a folder's contents into it. Nothing is written if it is over `limit`."""
        parent, name = posixpath.split(posixpath.normpath(source))
        top = f"./{name}" if name else "."
        most = limit + MAX_ENTRIES * 2048
        done = self.run(
            f"cd {quote(parent)} && [ -e {quote(top)} ] || exit {_MISSING}; tar -cf - {quote(top)} | head -c {most}",
            timeout=_TRANSFER_S,
        )
        if done.code == _MISSING:
            return Fetched("missing")
        if len(done.stdout) >= most:
            return Fetched("too_large")
        try:
            return unpack(done.stdout, top, destination, limit)
        except tarfile.TarError as error:
            raise HostLost(f"{self.name} could not send {source}: {done.stderr.strip()[-500:] or error}") from None
