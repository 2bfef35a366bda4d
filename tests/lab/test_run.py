"""`tests/lab/run` from outside: its options, labs side by side, and what is left afterwards."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.lab import provision
from tests.support.proxmox.client import until

RUN = Path(__file__).with_name("run")
pytestmark = pytest.mark.skipif(
    not provision.can_install() or "LAB_ADDRESS" in os.environ,
    reason="starts labs of its own: run it outside a lab, as root on Debian or Ubuntu",
)


def start(script, *options):
    """Start a lab whose command first prints the lab's folder."""
    command = [RUN, *options, "--", "sh", "-ec", f'echo "${{HOME%/home}}"; {script}']
    lab = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
    folder = lab.stdout.readline().strip()
    assert folder, "the lab did not start"
    return lab, Path(folder)


def leftovers(folder):
    groups = [parent for parent, _, _ in os.walk("/sys/fs/cgroup") if folder.name in parent]
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if folder.name in line]
    return [*filter(Path.exists, [folder]), *groups, *mounts, *processes(folder)]


def processes(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if folder.name in (process / "cgroup").read_text() + (process / "cmdline").read_text(errors="replace"):
                found.append(process)
    return found


def test_two_labs_run_at_once_and_leave_nothing():
    login = 'ssh -oStrictHostKeyChecking=accept-new "root@$(python -m tests.lab.control address 200 | tr -d \\")"'
    first, first_folder = start('read go; cat "$FLEET_INVENTORY"; exit 7', "--agents", "7", "--no-sandboxes")
    second, second_folder = start(
        f'test -z "$FLEET_INVENTORY"; {login} hostname; cat ~/.ssh/known_hosts', "--no-inventory"
    )
    name, learned = second.stdout.read().splitlines()
    assert (second.wait(), name, learned.split()[1]) == (0, "agent-200", "ssh-ed25519")
    assert leftovers(second_folder) == []
    assert len(processes(first_folder)) >= 7
    inventory = yaml.safe_load(first.communicate("\n")[0])
    assert [host["vmid"] for host in inventory["agents"]["hosts"].values()] == [200, 201, 202, 203, 204, 207, 208]
    assert inventory["sandboxes"]["hosts"] == {"sandbox-a": {"vmid": 205}, "sandbox-b": {"vmid": 206}}
    assert (first.returncode, leftovers(first_folder)) == (7, [])


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_ends_the_command_and_the_lab(send, number):
    lab, folder = start("exec sleep 600", "--agents", "1")
    send(lab.pid, number)
    assert lab.wait(60) == 128 + number
    assert leftovers(folder) == []


def test_a_killed_lab_takes_its_containers_along_and_the_next_sweeps_up():
    lab, folder = start("exec sleep 600", "--agents", "1")
    lab.kill()
    lab.wait()
    until(lambda: not processes(folder))
    subprocess.run([RUN, "--agents", "0", "--no-sandboxes", "--", "true"], check=True)
    assert leftovers(folder) == []
