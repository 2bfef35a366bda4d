"""Users' playbooks and awkward logins, on real containers."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from fleet.cluster.discovery import find_hosts
from fleet.cluster.node import Node
from fleet.errors import HostLost
from fleet.files import shipped
from fleet.hosts.ansible import Ansible
from fleet.results.config import Selection
from tests.support.proxmox.client import outcome

pytestmark = pytest.mark.lab

TEMPLATE_PLAYBOOK = shipped("playbooks") / "collections/ansible_collections/fleet/bench/playbooks/sandbox_template.yml"
# As logind does in a container without nesting, this holds sshd up after the key has been accepted.
SLOW_LOGIN = """
sed -i 's/UsePAM no/UsePAM yes/' /etc/ssh/sshd_config.d/lab.conf
printf '%s\\n' 'auth required pam_permit.so' 'account required pam_permit.so' \
    'session required pam_exec.so type=open_session /bin/sleep 25' > /etc/pam.d/sshd
"""


@pytest.fixture
def new_container(lab):
    """Starts containers that are made from the plain base image."""
    made = []

    def start(vmid, with_key=True):
        key = {"ssh-public-keys": Path(f"{os.environ['LAB_SSH_KEY']}.pub").read_text()} if with_key else {}
        how = {"ostemplate": os.environ["LAB_OSTEMPLATE"], "rootfs": "local-lvm:8", "net0": "name=eth0,ip=dhcp"}
        outcome(lab.api, lab.api.nodes("pve").lxc.post(vmid=vmid, **how, **key))
        made.append(vmid)
        outcome(lab.api, lab.api.nodes("pve").lxc(vmid).status.start.post())

    yield start
    for vmid in made:
        outcome(lab.api, lab.api.nodes("pve").lxc(vmid).delete(force=1))


def inventory_of(folder, hosts, **shared):
    known_hosts = shutil.copy(os.environ["LAB_KNOWN_HOSTS"], folder)
    shared["ansible_ssh_common_args"] = f"-o UserKnownHostsFile={known_hosts}"
    (folder / "hosts.yml").write_text(yaml.safe_dump({"agents": {"hosts": hosts, "vars": shared}}))
    return Ansible(folder / "hosts.yml", private_key=os.environ["LAB_SSH_KEY"])


def targets_of(ansible):
    return [host.target for host in find_hosts(Selection(), ansible.inventory())]


def test_a_playbook_copies_files_over_ssh_and_pct_and_a_tcsh_login_works(lab, new_container, tmp_path):
    new_container(510)
    tasks = [
        {"copy": {"src": shutil.which("tcsh"), "dest": "/var/tmp/tcsh", "mode": "0755"}},
        {"fetch": {"src": "/var/tmp/tcsh", "dest": f"{tmp_path}/{{{{ inventory_hostname }}}}.copy", "flat": True}},
        {"user": {"name": "root", "shell": "/var/tmp/tcsh"}, "when": "inventory_hostname == 'by-ssh'"},
    ]
    (tmp_path / "p.yml").write_text(yaml.safe_dump([{"hosts": "agents", "gather_facts": False, "tasks": tasks}]))
    hosts = {
        "by-ssh": {"vmid": 510},
        "by-pct": {"vmid": 201, "fleet_transport": "pct"},
        "closed": {"ansible_host": os.environ["LAB_ADDRESS"], "ansible_port": 1},
    }
    with inventory_of(tmp_path, hosts) as ansible:
        targets = targets_of(ansible)
        failed = ansible.run_playbook(tmp_path / "p.yml", targets)
        lab.run(201, "rm -rf /var/tmp/tcsh /root/.ansible")
        assert failed.keys() == {"closed"} and "Connection refused" in failed["closed"].cause
        copies = [(tmp_path / f"{name}.copy").read_bytes() for name in ("by-ssh", "by-pct")]
        assert copies == [Path(shutil.which("tcsh")).read_bytes()] * 2

        done = ansible.connect(targets)["by-ssh"].run("echo $SHELL '!! \\n é'\ncat", b"in")
        assert (done.code, done.stdout.decode()) == (0, "/var/tmp/tcsh !! \n é\nin")


def test_the_shipped_playbook_lets_fleet_log_in_to_a_new_container(lab, new_container, tmp_path):
    new_container(511, with_key=False)
    lab.run(511, "echo 0123456789abcdef0123456789abcdef > /etc/machine-id")
    shutil.copy(f"{os.environ['LAB_SSH_KEY']}.pub", tmp_path / ".key.pub")
    hosts = {"by-pct": {"vmid": 511, "fleet_transport": "pct"}, "by-ssh": {"vmid": 511}}
    with inventory_of(tmp_path, hosts, sandbox_public_key=str(tmp_path / ".key.pub")) as ansible:
        by_pct, by_ssh = targets_of(ansible)
        connection = ansible.connect([by_ssh])["by-ssh"]
        with pytest.raises(HostLost, match="refused the login"):
            connection.run("true")
        assert ansible.run_playbook(TEMPLATE_PLAYBOOK, [by_pct]) == {}
        assert connection.run("wc -c < /etc/machine-id").stdout == b"0\n"


def test_a_slow_login_is_waited_for_and_a_cut_network_is_not(lab, new_container, tmp_path):
    new_container(512)
    lab.run(512, SLOW_LOGIN)
    lab.restart(512)
    hosts = {"slow": {"vmid": 512, "ansible_become": True, "ansible_become_user": "nobody"}, "cut": {"vmid": 202}}
    node = Node(lab.address(512), "root", None, os.environ["LAB_SSH_KEY"], ["-o", f"UserKnownHostsFile={tmp_path}/k"])
    with inventory_of(tmp_path, hosts) as ansible, closing(node), ThreadPoolExecutor() as threads:
        connections = ansible.connect(targets_of(ansible))
        started = time.monotonic()
        logins = [threads.submit(one.run, "whoami") for one in (connections["slow"], node)]
        connections["cut"].run("true")
        lab.cut_network(202)
        cut_at = time.monotonic()
        with pytest.raises(HostLost, match="unreachable"):
            connections["cut"].run("true", timeout=60)
        assert time.monotonic() - cut_at < 40  # 20 s of silence, then 10 s in which ssh tries a new connection.
        assert [login.result().stdout for login in logins] == [b"nobody\n", b"root\n"]
        assert time.monotonic() - started > 25
