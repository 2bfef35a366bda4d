"""The lab's containers are real, and its controls do what they say."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.lab.inside import answers
from tests.support.proxmox.client import outcome, until

pytestmark = pytest.mark.lab


def ssh(address, command, **options):
    known = f"-oUserKnownHostsFile={os.environ['LAB_KNOWN_HOSTS']}"
    login = ["ssh", "-oBatchMode=yes", known, "-i", os.environ["LAB_SSH_KEY"], f"root@{address}", command]
    return subprocess.run(login, capture_output=True, **options)


@pytest.fixture
def own(lab):
    """Container 500, a running clone of the template."""
    api = lab.api
    container = api.nodes("pve").lxc(500)
    assert outcome(api, api.nodes("pve").lxc(9000).clone.post(newid=500, hostname="own")) == "OK"
    assert outcome(api, container.status.start.post()) == "OK"
    until(lambda: any(entry["name"] == "eth0" and "inet" in entry for entry in container.interfaces.get()))
    until(lambda: answers(lab.address(500)))
    yield container
    lab.repair()
    assert outcome(api, container.delete(force=1)) == "OK"


def test_plain_ansible_reaches_every_host():
    command = ["ansible", "agent-200,sandbox-b", "-i", os.environ["FLEET_INVENTORY"], "-m", "ping"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count('"pong"')) == (0, 2)


def test_containers_are_unprivileged_nestable_and_have_no_route_out(lab):
    assert lab.run(200, "cat /proc/self/uid_map").stdout.split() == ["0", "100000", "65536"]
    assert "default" not in lab.run(200, "ip route").stdout
    assert lab.run(205, "unshare -Urpf --mount-proc sh -c 'echo $$'").stdout == "1\n"
    with socket.create_server((os.environ["LAB_ADDRESS"], 0)) as server:
        lab.run(200, f'python3 -c "import socket; socket.create_connection({server.getsockname()})"')
        assert server.accept()[1][0] == lab.address(200)


def test_sandboxes_are_ready_and_have_powershell(lab):
    container = lab.api.nodes("pve").lxc(206)
    assert {"fleet-made", "fleet-sandbox"} <= set(container.config.get()["tags"].split(";"))
    assert "fleet-clean" in [entry["name"] for entry in container.snapshot.get()]
    assert lab.run(206, "pwsh -NoProfile -Command '6 * 7'").stdout == "42\n"


def test_rollback_restores_files_and_ends_processes(lab, own):
    lab.run(500, "echo kept | tee /root/kept > /var/tmp/kept; rm /usr/bin/yes")
    assert outcome(lab.api, own.snapshot.post(snapname="clean")) == "OK"
    lab.run(500, "rm /root/kept /var/tmp/kept; touch /planted /var/tmp/planted; setsid sleep 987 >/dev/null 2>&1 &")
    assert outcome(lab.api, own.snapshot("clean").rollback.post()) == "OK"
    assert own.status.current.get()["status"] == "stopped"
    assert outcome(lab.api, own.status.start.post()) == "OK"
    assert lab.run(500, "cat /root/kept /var/tmp/kept").stdout == "kept\nkept\n"
    assert lab.run(500, "ls /planted /var/tmp/planted /usr/bin/yes; pgrep -xf 'sleep 987'", check=False).stdout == ""
    assert outcome(lab.api, own.status.shutdown.post(timeout=10)) == "OK"


def test_a_clone_shares_its_host_key_and_a_created_container_does_not(lab, own):
    api, read = lab.api, "cat /etc/ssh/ssh_host_ed25519_key.pub"
    settings = {"ostemplate": os.environ["LAB_OSTEMPLATE"], "rootfs": "local-lvm:8", "features": "nesting=1"}
    settings["ssh-public-keys"] = Path(os.environ["LAB_SSH_KEY"] + ".pub").read_text()
    settings["net0"] = f"name=eth0,bridge=vmbr0,ip={(address := lab.address(500).rpartition('.')[0] + '.7')}/16"
    assert outcome(api, api.nodes("pve").lxc.post(vmid=501, **settings)) == "OK"
    assert outcome(api, api.nodes("pve").lxc(501).status.start.post()) == "OK"
    until(lambda: answers(address))
    assert lab.run(500, read).stdout == lab.run(205, read).stdout != lab.run(501, read).stdout
    assert lab.run(501, "cat /root/.ssh/authorized_keys").stdout == settings["ssh-public-keys"]
    assert outcome(api, api.nodes("pve").lxc(501).delete(force=1)) == "OK"


def test_memory_and_cores_hold_at_once_and_after_a_restart(lab, own):
    greedy = "python3 -c 'b\"x\" * (150 << 20)'"
    lab.run(500, greedy)
    own.config.put(memory=64, cores=1)
    for _ in range(2):
        assert lab.run(500, greedy, check=False).returncode == 137
        assert lab.run(500, "nproc").stdout == "1\n"
        lab.restart(500)


def test_pct_on_the_node_passes_bytes_and_the_exit_status(lab):
    data = bytes(range(256)) * 100
    done = ssh("pve", "pct exec 201 --keep-env 0 -- sh -c 'cat; hostname >&2; exit 7'", input=data)
    assert (done.stdout, done.stderr, done.returncode) == (data, b"agent-201\n", 7)
    lab.kill(201)
    assert ssh("pve", "pct exec 201 -- true").stderr == b"container '201' not running!\n"
    lab.repair()
    until(lambda: answers(lab.address(201)))


def test_the_network_can_be_cut_delayed_and_restored(lab):
    address = lab.address(202)
    lab.cut_network(202)
    with pytest.raises(OSError):
        socket.create_connection((address, 22), timeout=0.3)
    lab.restore_network(202)
    lab.delay_network(202)
    assert ssh(address, "cat", input=b"x" * 200000).stdout == b"x" * 200000
    began = time.monotonic()
    socket.create_connection((address, 22), timeout=5).close()
    assert time.monotonic() - began >= 0.05
    lab.restore_network(202)
    assert answers(address)


def test_the_disk_can_be_filled_and_freed(lab, own):
    lab.run(500, "echo before > /var/tmp/before")
    lab.fill_disk(500)
    assert "No space left" in lab.run(500, "head -c 9000 /dev/zero > /var/tmp/new", check=False).stderr
    lab.free_disk(500)
    assert lab.run(500, "head -c 9000 /dev/zero > /var/tmp/new && cat /var/tmp/before").stdout == "before\n"


def test_proxmox_faults_are_injected_and_logged(lab, own):
    lab.inject("fail_task", "stop", vmid=500, message="no")
    assert outcome(lab.api, own.status.stop.post()) == "no"
    assert (lab.writes(500)[-1].operation, lab.running(500)) == ("stop", True)
