import json
import re
import subprocess
import sys

import pytest
import yaml

from fleet.cluster.hosts import HostsByVmid
from fleet.files import shipped
from fleet.hosts.ansible import Ansible
from fleet.sandbox.proxmox.declaration import declare
from tests.support.cluster import READY


@pytest.fixture
def init(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "fleet", "init", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_init_writes_an_inventory_that_ansible_reads_and_never_replaces_it(proxmox, init, tmp_path):
    for vmid, name in {200: "twin", 201: "twin", 202: "no", 203: "agents", 204: "007"}.items():
        proxmox.add_container(vmid, name)
    proxmox.add_container(205, "box", **READY)
    proxmox.add_container(206, "off", running=False)
    proxmox.add_vm(300)
    proxmox.add_template(9000)
    proxmox.samples.clear()
    done = init("--json", "--endpoint", "http://litellm.example:4000/?key=hush")
    assert json.loads(done.stdout)["agents"] == [200, 201, 202, 203, 204]
    path = tmp_path / "inventory/hosts.yml"
    written = path.read_text()
    assert "hush" not in written and proxmox.secret not in written
    with Ansible(path) as ansible:
        by_vmid = HostsByVmid(ansible.inventory())
    assert [entry.name for entry in by_vmid.agents.values()] == ["twin-200", "twin-201", "no", "agents-203", "ct204"]
    assert declare(by_vmid.sandboxes[205], None).source == 9000
    assert not proxmox.writes()
    assert init().returncode == 2
    assert path.read_text() == written


def test_init_only_suggests_sandboxes(proxmox, init, tmp_path):
    proxmox.add_container(200, "planner")
    proxmox.add_container(201, "mail")
    assert init("--vmids", "200").returncode == 0
    written = (tmp_path / "inventory/hosts.yml").read_text()
    groups = yaml.safe_load(written)
    assert (groups["agents"]["hosts"], groups["sandboxes"]["hosts"]) == ({"planner": {"vmid": 200}}, None)
    assert "# sandbox-202: {vmid: 202}" in written


def test_init_gives_proxmoxs_reason_for_a_guest_that_it_cannot_read(proxmox, init, tmp_path):
    proxmox.add_container(200)
    proxmox.add_container(201)
    proxmox.add_container(202, node="pve2")
    proxmox.inject("error", "status", vmid=201, message="failed to read cgroup", times=None)
    proxmox.set_offline("pve2")
    done = init()
    assert re.search(r"201: .* 500: failed to read cgroup.*\n202: .* 595: No route to host", done.stderr)
    listed = json.loads(init("--json", "-i", "other.yml").stdout)["guests"]
    assert [guest["kind"] for guest in listed] == ["running", "unreadable", "unreachable"]
    assert listed[0]["problem"] is None and "failed to read cgroup" in listed[1]["problem"]


def test_init_shows_the_fingerprint_to_pin(proxmox, init, tmp_path, monkeypatch):
    monkeypatch.delenv("PROXMOX_CA_PATH")
    done = init()
    assert done.returncode == 2 and f"PROXMOX_FINGERPRINT={proxmox.fingerprint}" in done.stderr
    assert not (tmp_path / "inventory").exists()


def test_the_example_inventory_is_valid():
    with Ansible(shipped("inventory") / "hosts.example.yml") as ansible:
        by_vmid = HostsByVmid(ansible.inventory())
    assert list(by_vmid.agents) == [200, 201, 202, 203]
    assert [declare(entry, None).source for entry in by_vmid.sandboxes.values()] == [9000, 9000]
