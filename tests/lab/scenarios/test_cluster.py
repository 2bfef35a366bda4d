"""Discovery, `fleet sandbox`, `fleet doctor` and `pct`, on real containers."""

import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from fleet.cluster.discovery import find_hosts
from fleet.cluster.node import Node
from fleet.errors import HostLost
from fleet.files import shipped
from fleet.hosts.ansible import Ansible
from fleet.results.config import Selection
from tests.support.endpoint import ScriptedEndpoint
from tests.support.proxmox.client import outcome

pytestmark = pytest.mark.lab

NEW_HOST_KEY = "cd /etc/ssh && rm ssh_host_* && ssh-keygen -q -t ed25519 -N '' -f ssh_host_ed25519_key"


def fleet(*arguments, typed=""):
    command = [sys.executable, "-m", "fleet", *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True)


@pytest.fixture
def write_inventory(tmp_path):
    """The lab's login, with other groups. The sandboxes here have VMIDs of their own, so the lab's stay as they are."""

    def write(sandboxes=None, **shared):
        login = yaml.safe_load(Path(os.environ["FLEET_INVENTORY"]).read_text())["all"]["vars"]
        groups = {"all": {"vars": login | shared}, "agents": {"hosts": {"planner": {"vmid": 200}}}}
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump(groups | {"sandboxes": {"hosts": sandboxes}}))
        return tmp_path / "hosts.yml"

    return write


def test_sandboxes_from_nothing_to_nothing(lab, write_inventory):
    before = len(lab.writes(200))
    sources = {
        "a": {"vmid": 280, "fleet_template": 9000},
        "b": {"vmid": 281, "fleet_ostemplate": os.environ["LAB_OSTEMPLATE"]},
    }
    path = write_inventory(sources)
    try:
        done = fleet("sandbox", "up", "-i", path)
        assert done.returncode == 0, done
        with ScriptedEndpoint(models=["good"], bind=os.environ["LAB_ADDRESS"]) as server:
            done = fleet("doctor", "-i", path, "--endpoint", server.url, "--json")
        checks = json.loads(done.stdout)["checks"]
        assert {check["status"] for check in checks} == {"ok"}, checks
        assert {("planner", "model"), ("b", "interpreters")} <= {(check["subject"], check["check"]) for check in checks}

        lab.run(280, f"touch /root/planted; {NEW_HOST_KEY}")
        lab.kill(281)
        done = fleet("sandbox", "up", "-i", path)
        assert done.returncode == 3 and "host key has changed" in done.stdout and "b (281): ready" in done.stdout

        done = fleet("sandbox", "reset", "-i", path)
        assert done.returncode == 0, done
        assert lab.run(280, "test -e /root/planted", check=False).returncode == 1
        assert not {280, 281} & set(lab.slow_mounts())
    finally:
        done = fleet("sandbox", "down", "-i", path)
    assert done.stdout.count("destroyed") == 2
    assert len(lab.writes(200)) == before


def test_a_container_without_sshd_or_keys_is_adopted_over_pct(lab, write_inventory):
    api = lab.api
    outcome(api, api.nodes("pve").lxc.post(vmid=282, ostemplate=os.environ["LAB_OSTEMPLATE"], rootfs="local-lvm:8"))
    try:
        path = write_inventory({"c": {"vmid": 282}}, fleet_transport="pct")
        assert fleet("sandbox", "up", "--adopt", "-i", path).returncode == 2
        done = fleet("sandbox", "up", "--adopt", "-i", path, typed="y\n")
        assert done.returncode == 0, done
        lab.run(282, "touch /root/planted")
        assert "reset by rollback" in fleet("sandbox", "reset", "-i", path).stdout
        assert lab.run(282, "test -e /root/planted", check=False).returncode == 1
    finally:
        outcome(api, api.nodes("pve").lxc(282).delete(force=1))


def test_a_snapshot_that_was_taken_running_is_replaced_by_the_next_reset(lab, write_inventory):
    api, path = lab.api, write_inventory({"d": {"vmid": 283}})
    container = api.nodes("pve").lxc(283)
    outcome(api, api.nodes("pve").lxc(9000).clone.post(newid=283))
    try:
        container.config.put(tags="fleet-made;fleet-sandbox")
        outcome(api, container.status.start.post())
        lab.run(283, "touch /root/kept")
        assert outcome(api, container.snapshot.post(snapname="fleet-clean")) == "OK"
        for first in (True, False):
            lab.run(283, "touch /root/planted")
            done = fleet("sandbox", "reset", "-i", path)
            assert (done.returncode, "takes its snapshot" in done.stderr) == (0, first), done
            assert lab.run(283, "ls /root").stdout.split() == ["kept"]
            assert lab.slow_mounts().count(283) == 1
        assert [row["name"] for row in container.snapshot.get()] == ["fleet-clean", "current"]
    finally:
        outcome(api, container.delete(force=1))


@contextmanager
def planner(path):
    with Ansible(path) as ansible:
        (host,) = find_hosts(Selection(), ansible.inventory())
        yield ansible.connect([host.target])[host.name]


def test_pct_carries_bytes_and_statuses_and_tells_a_lost_container(lab, write_inventory):
    data = random.Random(1).randbytes(3_000_000)
    with planner(write_inventory(fleet_transport="pct")) as link:
        assert link.run("cat", data).stdout == data
        done = link.run("hostname; echo \"${SSH_CONNECTION-none} '$HOME'\"; echo oops >&2; exit 255", data)
        assert (done.code, done.stdout, done.stderr) == (255, b"agent-200\nnone '/root'\n", "oops\n")
        lab.kill(200)
        with pytest.raises(HostLost, match="not running"):
            link.run("true")
        lab.restart(200)
        assert link.run("true").code == 0


def test_a_nodes_host_key_is_learned_once_and_refused_when_changed(lab, tmp_path):
    known, address = tmp_path / "known_hosts", os.environ["LAB_NODE"]

    def connect(*options, key=os.environ["LAB_SSH_KEY"]):
        node = Node(address, "root", None, key, ["-o", f"UserKnownHostsFile={known}", *options])
        try:
            return node.run("echo in").stdout
        finally:
            node.close()

    with pytest.raises(HostLost, match="not trusted"):
        connect("-o", "StrictHostKeyChecking=yes")
    assert connect() == b"in\n"
    assert connect("-o", "StrictHostKeyChecking=yes") == b"in\n"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "other"], check=True)
    with pytest.raises(HostLost, match="refused the login"):
        connect(key=str(tmp_path / "other"))
    known.write_text(f"{address} {(tmp_path / 'other.pub').read_text()}")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    with pytest.raises(HostLost, match="has changed"):
        connect()


def test_plain_ansible_copies_a_file_over_pct_through_a_jump_host(lab, write_inventory, tmp_path):
    env = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(shipped("playbooks") / "collections")}
    config = tmp_path / "ssh_config"
    config.write_text(
        f"Host node\n HostName pve\n ProxyJump root@{env['LAB_NODE']}\n"
        f"Host *\n IdentityFile {env['LAB_SSH_KEY']}\n UserKnownHostsFile {env['LAB_KNOWN_HOSTS']}\n"
    )
    way = {"ansible_connection": "fleet.bench.pct", "fleet_node_host": "node"}
    path = write_inventory(**way, ansible_ssh_common_args=f"-F {config}")
    command = ["ansible", "-i", path, "planner", "-m", "copy", "-a", f"src={config} dest=/tmp/copied"]
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert lab.run(200, "cat /tmp/copied; rm /tmp/copied").stdout == config.read_text()
