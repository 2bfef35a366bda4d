import os
import re
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from fleet.errors import HostLost, InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.inventory import Target


def test_an_inventory_is_read_as_ansible_reads_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "planted-in-the-environment")
    (tmp_path / "hosts.ini").write_text(
        "[agents]\na vmid=200 ansible_connection=local\nb ansible_connection=nonsense\nc\n"
        "[all:vars]\ngateway=litellm.example\n"
    )
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/agents.yml").write_text(
        "fleet_endpoint: 'http://{{ gateway }}'\nfleet_model: shared\n"
        "fleet_system_prompt: \"{{ lookup('env', 'HOME') }}\"\n"
    )
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/a.yml").write_text("fleet_model: own\n")
    with Ansible(tmp_path / "hosts.ini", "agents:!c") as ansible:
        inventory = ansible.inventory()
        assert inventory.matched == ("a", "b")
        assert inventory.hosts["a"].vars == {
            "vmid": 200,
            "ansible_connection": "local",
            "fleet_endpoint": "http://litellm.example",
            "fleet_model": "own",
            "fleet_system_prompt": os.environ["HOME"],
        }
        links = ansible.connect([Target("a"), Target("b")])
        done = links["a"].run("cat; echo no >&2; exit 3", bytes(range(256)))
        assert (done.code, done.stdout, done.stderr) == (3, bytes(range(256)), "no\n")
        with pytest.raises(HostLost, match="nonsense"):
            links["b"].run("true")
        session = ansible.scratch.parent
        assert not [path for path in session.rglob("*") if path.is_file() and b"planted-in" in path.read_bytes()]
    assert not Path(session).exists()


def test_a_broken_inventory_is_named_with_its_line_and_without_its_secrets(tmp_path):
    (tmp_path / "hosts.yml").write_text("agents:\n  hosts:\n    a: {ansible_password: planted-secret\n    b: {}\n")
    with Ansible(tmp_path / "hosts.yml") as ansible, pytest.raises(InputError, match=r"hosts\.yml:4") as raised:
        ansible.inventory()
    assert "planted-secret" not in str(raised.value)


def test_an_upper_case_extension_is_read_and_a_repeated_host_is_refused(tmp_path):
    (tmp_path / "HOSTS.YML").write_bytes("\ufeffagents:\r\n  hosts:\r\n    a: {fleet_model: é}\r\n".encode())
    with Ansible(tmp_path / "HOSTS.YML") as ansible:
        assert ansible.inventory().hosts["a"].vars == {"fleet_model": "é"}
    (tmp_path / "hosts.yml").write_text("agents:\n  hosts:\n    a: {vmid: 200}\n    a: {vmid: 201}\n")
    with Ansible(tmp_path / "hosts.yml") as ansible, pytest.raises(InputError, match="duplicate"):
        ansible.inventory()


def test_a_usual_ansible_setup_works(tmp_path, monkeypatch):
    """A vault, other hosts' variables, and an ansible.cfg that asks for prompts and holds the way to a node."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ANSIBLE_CONFIG", raising=False)
    Path("password").write_text("open")
    Path("ansible.cfg").write_text(
        "[defaults]\nask_pass = True\nask_vault_pass = True\nvault_password_file = password\n"
        "[privilege_escalation]\nbecome_ask_pass = True\n"
        "[ssh_connection]\nssh_args = -o ProxyCommand=false -o ReadFromTheCfg=yes\n"
    )
    Path("hosts.ini").write_text(
        "[agents]\na ansible_connection=pct vmid=200 fleet_node_host=127.0.0.1\n[proxies]\ngate\n"
    )
    Path("group_vars").mkdir()
    Path("group_vars/proxies.yml").write_text("ansible_host: '{{ inventory_hostname }}.example'")
    hidden = 'fleet_endpoint: "http://{{ hostvars[groups.proxies[0]].ansible_host }}:4000"'
    Path("group_vars/agents.yml").write_bytes(VaultLib([("default", VaultSecret(b"open"))]).encrypt(hidden))
    with Ansible(Path("hosts.ini")) as ansible:
        inventory = ansible.inventory()
        for variables in (inventory.hosts["a"].vars, inventory.group_vars["agents"]):
            assert variables["fleet_endpoint"] == "http://gate.example:4000"
        with pytest.raises(HostLost, match="readfromthecfg"):
            ansible.connect([Target("a")])["a"].run("true")


def test_a_host_key_is_not_learned_against_the_user_s_ssh_configuration(tmp_path):
    (tmp_path / "config").write_text("Host guarded box\n  StrictHostKeyChecking yes\n")
    ssh = tmp_path / "ssh"  # It shows the settings, and connects to nothing.
    ssh.write_text(f'#!/bin/sh\nexec ssh -G -F {tmp_path}/config "$@"\n')
    ssh.chmod(0o755)
    (tmp_path / "hosts.ini").write_text(f"guarded\nusual\nbox\n[all:vars]\nansible_ssh_executable={ssh}\n")
    sandbox = Target("box", ssh_options=("StrictHostKeyChecking=accept-new",))
    with Ansible(tmp_path / "hosts.ini") as ansible:
        links = ansible.connect([Target("guarded"), Target("usual"), sandbox])
        shown = [re.search(rb"stricthostkeychecking (\S+)", link.run("true").stdout)[1] for link in links.values()]
    assert shown == [b"true", b"accept-new", b"accept-new"]
