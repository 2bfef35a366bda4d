import json
import re
import subprocess
import sys

import pytest
import yaml

from fleet.doctor.nesting import check_nesting
from fleet.doctor.rights import check_rights
from fleet.errors import InputError
from fleet.files import shipped
from fleet.results.config import Selection
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.acquire import request
from fleet.sandbox.proxmox.manage import take_down
from tests.support.cluster import READY, Sandboxes, inventory
from tests.support.endpoint import ScriptedEndpoint


def doctor(*arguments):
    command = [sys.executable, "-m", "fleet", "doctor", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, {(row["subject"], row["check"]): row for row in json.loads(done.stdout)["checks"]}


def test_each_fault_is_found_with_its_remedy(proxmox, tmp_path):
    proxmox.add_container(201, running=False)
    proxmox.add_container(205)
    proxmox.add_container(206, running=False, features="", **READY)
    with ScriptedEndpoint(models=["good"]) as server:
        here = {"ansible_connection": "local", "fleet_endpoint": server.url}
        agents = {
            "fine": here,
            "typo": here | {"fleet_model": "god"},
            "bare": here | {"ansible_python_interpreter": "/no/python"},
            "cli": here | {"fleet_command": ["no-such-agent"], "fleet_live": True},
            "off": {"vmid": 201},
        }
        sandboxes = {"box": {"vmid": 205}, "flat": {"vmid": 206}}
        path = tmp_path / "hosts.yml"
        path.write_text(yaml.safe_dump({"agents": {"hosts": agents}, "sandboxes": {"hosts": sandboxes}}))
        code, checks = doctor("-i", path)
        assert {request.route for request in server.requests} == {"models"}
    remedies = {
        ("typo", "model"): "It has: good",
        ("bare", "python"): "Python",
        ("cli", "command"): "Install it",
        ("off", "address"): "pct start 201",
        ("box", "sandbox"): "--adopt",
        ("flat", "nesting"): "fleet sandbox down --vmids 206",
    }
    assert code == 1
    assert {key for key, row in checks.items() if row["status"] == "failed"} == set(remedies)
    for key, remedy in remedies.items():
        assert remedy in checks[key]["detail"]
    assert checks["fine", "model"]["status"] == "ok"
    assert not proxmox.writes()


def test_a_working_setup_without_proxmox_passes():
    with ScriptedEndpoint(models=["good"]) as server:
        code, checks = doctor("--local", 1, "--endpoint", server.url)
    assert (code, checks["local-1", "model"]["detail"]) == (0, "good is listed")


def test_a_refused_token_is_reported_once(proxmox, monkeypatch):
    monkeypatch.setenv("PROXMOX_TOKEN_SECRET", "hush-hush")
    code, checks = doctor("--vmids", 200, "--sandboxes", 205)
    assert (code, [key for key, row in checks.items() if row["status"] == "failed"]) == (1, [("Proxmox", "connection")])
    assert "hush" not in str(checks)


@pytest.fixture
def documented(proxmox):
    """The rights that the manual's pveum commands grant."""
    manual = (shipped("docs") / "cluster.md").read_text().replace("\\\n", " ")
    roles = {role: set(rights.split()) for role, rights in re.findall(r'role add (\w+) --privs "([^"]+)"', manual)}
    proxmox.acl = {path: set(roles[role]) for path, role in re.findall(r"^grant (\S+) +(\w+)", manual, re.M)}
    proxmox.add_template(9000, pool="fleet")
    return inventory(sandboxes={"box": 205}, fleet_template=9000)


def rights(listed):
    wanted = request([205], Selection(), listed, ())
    return check_rights(wanted, wanted.declarations[0])


def test_the_documented_rights_are_enough(proxmox, documented):
    assert "has the rights" in rights(documented)
    machine = Sandboxes(proxmox).one(listed=documented)
    machine.bring_up()
    assert machine.reset(SandboxSpec(cpus=1, memory_mb=256)) == "rollback"
    machine.close()
    assert take_down((), documented)[0].done == "destroyed"


def test_the_documented_rights_are_enough_to_replace_a_running_snapshot(proxmox, documented):
    guest = proxmox.add_container(205, tags=READY["tags"], pool="fleet", onboot=1)
    proxmox.take_snapshot(guest, "fleet-clean")
    machine = Sandboxes(proxmox).one(listed=documented)
    machine.reset(SandboxSpec())
    machine.close()
    assert not guest.snapshots["fleet-clean"].disk_in_use


def nesting(**variables):
    wanted = request([205], Selection(), inventory(sandboxes={"box": 205}, **variables), ())
    return check_nesting(wanted, wanted.declarations[0])


def test_nesting_is_checked_in_every_template(proxmox):
    proxmox.add_template(9000, features="keyctl=1,nesting=1")
    proxmox.add_template(9001, features="keyctl=1,nesting=0")
    assert nesting(fleet_template=9000) == nesting(fleet_ostemplate="local:vztmpl/d.tar.zst") == "nesting is on"
    for variables in ({"fleet_template": 9001}, {"fleet_template": 9000, "fleet_images": {"fedora": 9001}}):
        with pytest.raises(InputError, match="pct set 9001 --features 'keyctl=1,nesting=1'"):
            nesting(**variables)


def test_nesting_that_a_rollback_would_undo_does_not_count(proxmox):
    guest = proxmox.add_container(205, features="", **READY | {"tags": "fleet-sandbox;fleet-adopted"})
    guest.config["features"] = "nesting=1"
    with pytest.raises(InputError, match=r"snapshot fleet-clean lacks nesting.*sandbox reset.*pct set 205.*--adopt"):
        nesting()
    guest.snapshots["fleet-clean"].config["features"] = "nesting=1"
    assert nesting() == "nesting is on"


@pytest.mark.parametrize("right", ["VM.Snapshot", "VM.Clone", "VM.Allocate", "Datastore.AllocateSpace", "SDN.Use"])
def test_a_missing_right_is_named(proxmox, documented, right):
    proxmox.acl = {path: held - {right} for path, held in proxmox.acl.items()}
    with pytest.raises(InputError, match=f"lacks {right} on /"):
        rights(documented)


@pytest.mark.parametrize(
    ("network", "path"),
    [("bridge=vmbr0,tag=30", "/sdn/zones/localnetwork/vmbr0/30"), ("bridge=vnet1", "/sdn/zones/lab/vnet1")],
)
def test_a_right_on_a_vlan_or_a_vnet_alone_is_enough(proxmox, documented, network, path):
    proxmox.zones["vnet1"] = "lab"
    proxmox.guests[9000].config["net0"] = f"name=eth0,{network},ip=dhcp"
    proxmox.acl[path] = proxmox.acl.pop("/sdn/zones/localnetwork/vmbr0")
    assert "has the rights" in rights(documented)
    Sandboxes(proxmox).one(listed=documented).close()


def test_the_template_s_bridge_is_needed_beside_the_sandbox_s(proxmox, documented):
    proxmox.acl["/sdn/zones/localnetwork/vmbr1"] = proxmox.acl.pop("/sdn/zones/localnetwork/vmbr0")
    with pytest.raises(InputError, match=r"lacks SDN\.Use on /sdn/zones/localnetwork/vmbr0\."):
        rights(inventory(sandboxes={"box": 205}, fleet_template=9000, fleet_bridge="vmbr1"))


def test_the_storage_of_an_os_template_is_needed(proxmox, documented):
    listed = inventory(
        sandboxes={"box": 205}, fleet_ostemplate="local:vztmpl/d.tar.zst", fleet_pool="fleet", fleet_transport="pct"
    )
    with pytest.raises(InputError, match=r"lacks Datastore\.AllocateSpace on /storage/local\."):
        rights(listed)
    proxmox.acl["/storage/local"] = {"Datastore.Audit"}
    assert "has the rights" in rights(listed)
