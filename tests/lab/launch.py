"""The part of a lab that stays outside its namespaces: it makes them, passes signals in, and cleans up.

Everything else runs in new network, mount and process namespaces, so the kernel removes the containers, the bridge
and the mounts when the lab's first process ends, however it ends. Only a folder and some cgroups remain for us.
"""

import argparse
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.lab import provision

ROOT = Path(__file__).parents[2]
FOLDERS = Path("/var/tmp")
PREFIX = "fleet-lab."
MAX_AGENTS = 250
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
SI_KERNEL = 0x80


def parse(arguments):
    parser = argparse.ArgumentParser(prog="tests/lab/run", description="Run a command beside real containers.")
    parser.add_argument("--agents", type=int, default=5, metavar="N", help="200-204, then from 207 (default: 5)")
    parser.add_argument("--no-sandboxes", action="store_true", help="declare 205-206, but leave them to be made")
    parser.add_argument(
        "--no-inventory", action="store_true", help="give only Proxmox credentials and a default SSH key"
    )
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")
    options = parser.parse_args(arguments)
    if not 0 <= options.agents <= MAX_AGENTS:
        parser.error(f"--agents must be from 0 to {MAX_AGENTS}")
    return options


def remove(folder):
    for parent, children, _ in os.walk("/sys/fs/cgroup"):
        if folder.name in children:
            for group, _, _ in os.walk(Path(parent, folder.name), topdown=False):
                with suppress(FileNotFoundError):
                    os.rmdir(group)
        children[:] = [child for child in children if not child.startswith(PREFIX)]
    shutil.rmtree(folder)


def hold(folder):
    """Lock the folder for as long as this process or its lab lives."""
    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def new_folder():
    """Make this lab's folder, and remove those of labs that were killed outright."""
    with provision.one_at_a_time("folders"):
        for folder in FOLDERS.glob(f"{PREFIX}*"):
            with suppress(OSError):
                if folder.lstat().st_uid == 0:
                    os.close(hold(folder))
                    remove(folder)
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=FOLDERS))
        folder.chmod(0o711)  # A container's root user has to reach its own files.
        return folder, hold(folder)


def supervise(folder, lock, arguments):
    signals, sender = os.pipe()
    enter = "import sys; sys.path.insert(0, sys.argv.pop(1)); from tests.lab.inside import main; main()"
    command = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command += ["sh", "-c", 'trap : INT TERM HUP; "$@"; exit $?', "lab-init"]  # The shell reaps orphans.
    command += [sys.executable, "-I", "-c", enter, ROOT, folder, str(signals), *arguments]
    lab = subprocess.Popen(command, pass_fds=(signals, lock))
    while lab.poll() is None:
        received = signal.sigwaitinfo({*STOP_SIGNALS, signal.SIGCHLD})
        if received.si_signo in STOP_SIGNALS:
            # The terminal sends Ctrl-C to the command by itself; a second one would cut its clean-up short.
            os.write(sender, bytes([received.si_signo, received.si_code == SI_KERNEL]))
    return lab.returncode if lab.returncode >= 0 else 128 - lab.returncode


def main():
    parse(sys.argv[1:])
    if not provision.can_install():
        sys.exit("The lab needs root on Debian or Ubuntu.")
    if "LAB_ADDRESS" in os.environ:
        sys.exit("This is already inside a lab.")
    try:
        provision.lab()
    except KeyboardInterrupt:
        sys.exit(130)
    signal.pthread_sigmask(signal.SIG_BLOCK, {*STOP_SIGNALS, signal.SIGCHLD})
    folder, lock = new_folder()
    try:
        sys.exit(supervise(folder, lock, sys.argv[1:]))
    finally:
        remove(folder)
