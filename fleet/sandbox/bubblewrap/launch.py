"""Start one bubblewrap sandbox. `fleet.sandbox.bubblewrap.inside` takes over from there."""

import json
import math
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from agent_runner.isolation import kernel
from fleet.errors import HostLost
from fleet.sandbox.bubblewrap.identity import choose_id_mapping, detached_usr, map_owners
from fleet.sandbox.bubblewrap.inside.rootfs import HOST, PACKAGE_RECORDS
from fleet.sandbox.bubblewrap.interpreters import Interpreter, outside_interpreters, system_program
from fleet.sandbox.machine import SandboxSpec

_START_S = 120
_BOOT = f"import sys; sys.path.insert(0, '{HOST}/code'); from inside.boot import main; main()"
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1"),
    # Capabilities in a user namespace of ordinary ids give no power over this machine.
    *("--uid", "0", "--gid", "0", "--cap-add", "ALL"),
)
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")


@dataclass(frozen=True, slots=True)
class BubblewrapProcess:
    process: subprocess.Popen[bytes]
    control: socket.socket
    """Closing this, or the controller's death, ends the sandbox. `--die-with-parent` would tie it to one thread."""
    writable: bool
    """Whether /usr got a writable overlay."""


def launch(bwrap: str, name: str, spec: SandboxSpec, slot: int) -> BubblewrapProcess:
    """Raises `HostLost` with bubblewrap's own error message."""
    control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    control.settimeout(_START_S)
    with tempfile.TemporaryFile() as errors, ExitStack() as on_failure:
        on_failure.callback(control.close)
        try:
            with theirs:
                process = _spawn(bwrap, name, spec, slot, theirs.fileno(), errors.fileno(), on_failure)
            if ready_message := control.recv(64):
                on_failure.pop_all()
                return BubblewrapProcess(process, control, ready_message == b"writable")
            problem = "it ended at once"
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            problem = str(error)
        errors.seek(0)
        last_line = errors.read(8192).decode(errors="replace").strip().rpartition("\n")[2]
        raise HostLost(f"bubblewrap could not start a sandbox: {last_line or problem}")


def _spawn(
    bwrap: str, name: str, spec: SandboxSpec, slot: int, control: int, stderr: int, on_failure: ExitStack
) -> subprocess.Popen[bytes]:
    identity, interpreters, as_root = choose_id_mapping(), outside_interpreters(), os.geteuid() == 0
    with ExitStack() as stack:
        passed = [control]

        def pass_on(descriptor: int) -> int:
            """Let bubblewrap inherit the descriptor, and close our copy afterwards."""
            stack.callback(os.close, descriptor)
            passed.append(descriptor)
            return descriptor

        info, info_writer = os.pipe()
        gate, gate_writer = os.pipe()
        info_reader = stack.enter_context(open(info, "rb"))
        unblock = stack.enter_context(open(gate_writer, "wb", buffering=0))
        options = ["--info-fd", str(info_writer), "--userns-block-fd", str(pass_on(gate)), "--hostname", name]
        options += _mount_options(interpreters)
        for path, source in sources().items():
            copy = pass_on(os.memfd_create("source"))
            os.pwrite(copy, source, 0)
            options += ["--file", str(copy), f"{HOST}/code/{path}"]
        usr = None
        with suppress(OSError):
            usr = pass_on(detached_usr())
        plan = {
            "control": control,
            "owned_usr": usr,
            "whole_system": spec.image is not None,
            "hidden": _hidden(),
            "launchers": {interpreter.name: interpreter.launcher for interpreter in interpreters},
            "cpus": _cpus(spec.cpus, slot),
            "memory": spec.memory_mb and spec.memory_mb << 20,
        }
        with open(info_writer, "wb"):
            process = subprocess.Popen(
                [bwrap, *_ISOLATION, *options, "--", *_python(interpreters), "-ISBc", _BOOT, json.dumps(plan)],
                # The sandbox's user may not be able to reach the folder that root keeps bubblewrap in.
                executable=f"/proc/self/fd/{pass_on(os.open(bwrap, os.O_RDONLY))}" if as_root else None,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                pass_fds=[*passed, info_writer],
                env={},
                cwd="/",
                start_new_session=True,
                user=identity.users[0][1] if as_root else None,
                group=identity.groups[0][1] if as_root else None,
                extra_groups=[] if as_root else None,
            )
        on_failure.callback(process.wait)
        on_failure.callback(process.kill)
        pid = json.load(info_reader)["child-pid"]
        identity.apply(pid)
        if usr is not None:
            with suppress(OSError):  # Not every file system can; the sandbox finds that out for itself.
                map_owners(usr, pid)
        unblock.write(b".")
    return process


@cache
def sources() -> dict[str, bytes]:
    """The code that runs inside. It is copied in, since the sandbox cannot see where fleet is installed."""
    inside = {f"inside/{file.name}": file.read_bytes() for file in Path(__file__).with_name("inside").glob("*.py")}
    return {"agent_runner/isolation/kernel.py": Path(kernel.__file__).read_bytes(), **inside}


def _python(interpreters: list[Interpreter]) -> list[str]:
    program = system_program("python3")
    return [program] if program else ["/bin/sh", "-c", interpreters[0].launcher, "python3"]


def _mount_options(interpreters: list[Interpreter]) -> list[str]:
    """Everything that the sandbox can see. HOST's public files are copied, and it is gone before any command runs."""
    options = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", HOST]
    for folder in _SYSTEM_FOLDERS:
        link = os.path.islink(folder)
        options += ["--symlink", os.readlink(folder), folder] if link else ["--ro-bind-try", folder, folder]
    for folder in ("/etc", *PACKAGE_RECORDS):
        options += ["--ro-bind-try", folder, HOST + folder]
    options += ["--ro-bind-try", "/etc/resolv.conf", f"{HOST}/resolv.conf"]
    for interpreter in interpreters:
        options += ["--dir", "/opt", "--dir", "/opt/fleet", "--dir", f"/opt/fleet/{interpreter.name}"]
        for source, target in interpreter.binds:
            options += ["--ro-bind", str(source), target]
    return options


def _hidden() -> list[str]:
    """Folders in /usr to hide. They include the user's own if those are there, as /usr/src/app is in many images."""
    own = (Path.home().resolve(), Path.cwd())
    inside = [str(f) for f in own if any(f.is_relative_to(p) for p in ("/usr/src", "/usr/local/src", "/usr/home"))]
    return ["/usr/local/etc", "/usr/local/src", *inside]


def _cpus(wanted: float | None, slot: int) -> list[int]:
    """Whole cores, and different ones for each sandbox while there are enough."""
    cores = sorted(os.sched_getaffinity(0))
    count = min(math.ceil(wanted or 0), len(cores))
    return [cores[(slot * count + step) % len(cores)] for step in range(count)]
