import subprocess
import sys

import pytest

from fleet.cluster.discovery import find_hosts
from fleet.errors import InputError, OutageError
from fleet.results.config import Selection
from tests.support.cluster import inventory


def find(*vmids, listed=None):
    return find_hosts(Selection(vmids=vmids), listed or inventory())


def test_vmids_resolve_across_nodes_and_join_their_profiles(proxmox):
    proxmox.add_container(200)
    proxmox.add_container(201, node="pve2", ip="192.0.2.201/24")
    proxmox.add_vm(300)
    listed = inventory({"planner": {"vmid": "200", "fleet_model": "big"}}, fleet_model="small")
    found = find(200, 201, 300, listed=listed)
    assert [(host.name, host.vars["fleet_model"]) for host in found] == [
        ("planner", "big"),
        ("ct201", "small"),
        ("ct300", "small"),
    ]
    assert [host.target.vars["ansible_host"] for host in found] == [proxmox.address(vmid) for vmid in (200, 201, 300)]
    assert len(proxmox.requests) == 6
    assert not proxmox.writes()


def test_each_troubled_agent_is_named_and_the_rest_go_on(proxmox):
    proxmox.add_container(200)
    proxmox.add_container(201, running=False)
    proxmox.add_container(203, node="pve2")
    proxmox.set_offline("pve2")
    proxmox.add_template(204)
    proxmox.add_vm(205, guest_agent="stopped")
    proxmox.add_vm(206, running=False)
    proxmox.add_container(207, ip="manual")  # Its Docker bridge has an address, which is of no use.
    good, *bad = find(*range(200, 208))
    assert good.target and not good.problem
    causes = [
        "pct start 201",
        "does not exist",
        "offline",
        "template",
        "qemu-guest-agent",
        "qm start 206",
        "no address",
    ]
    for host, cause in zip(bad, causes, strict=True):
        assert host.target is None and cause in host.problem
    assert not proxmox.writes()


def test_stale_samples_decide_nothing(proxmox):
    proxmox.backend.start(proxmox.add_container(200, running=False), settled=True)
    proxmox.backend.stop(proxmox.add_container(201))
    started, stopped = find(200, 201)
    assert started.target
    assert "stopped" in stopped.problem


def test_a_token_without_rights_is_told_from_an_empty_cluster(proxmox):
    proxmox.add_container(200, pool="fleet")
    proxmox.add_container(201)
    proxmox.acl = {}
    with pytest.raises(InputError, match=r"VM\.Audit"):
        find(200)
    proxmox.acl = {"/pool/fleet": {"VM.Audit"}}
    assert "may not see guest 201" in find(200, 201)[1].problem


@pytest.mark.parametrize(("version", "dhcp_known"), [((8, 0), False), ((8, 2), True)])
def test_older_versions(proxmox, version, dhcp_known):
    proxmox.version = version
    proxmox.add_container(200, ip="192.0.2.200/24")
    proxmox.add_container(201)
    static, dhcp = find(200, 201)
    assert static.target.vars == {"ansible_host": "192.0.2.200"}
    assert dhcp.target.vars == {"ansible_host": proxmox.address(201)} if dhcp_known else "ansible_host" in dhcp.problem


def test_a_listed_address_stands_when_proxmox_is_down(proxmox):
    proxmox.add_container(200, running=False)
    listed = inventory({"a": {"vmid": 200, "ansible_host": "a.example"}})
    assert "stopped" in find(200, listed=listed)[0].problem
    proxmox.inject("error", status=595, message="No route to host", times=None)
    assert [bool(host.target) for host in find(200, 201, listed=listed)] == [True, False]
    with pytest.raises(OutageError):
        find(201)


def test_pct_goes_to_the_node_that_holds_the_container(proxmox):
    proxmox.add_container(200)
    listed = inventory(fleet_transport="pct", fleet_node_hosts={"pve2": "two.example"})
    assert find(200, listed=listed)[0].target.vars["fleet_node_host"] == proxmox.env["PROXMOX_HOST"]
    proxmox.add_container(201, node="pve2")
    assert [host.target.vars["fleet_node_host"] for host in find(200, 201, listed=listed)] == ["pve", "two.example"]


def test_a_sandbox_named_as_an_agent_gets_no_target():
    (host,) = find(205, listed=inventory(sandboxes={"box": 205}))
    assert (host.name, host.is_sandbox, host.target) == ("box", True, None)


def test_an_unlisted_host_never_borrows_a_listed_name(proxmox):
    proxmox.add_container(200)
    assert find(200, listed=inventory({"ct200": {"ansible_host": "other.example"}}))[0].name != "ct200"


def test_local_hosts_take_the_shared_profile():
    found = find_hosts(Selection(local=2), inventory(fleet_model="small"))
    assert [(host.name, host.vars, host.target.vars) for host in found] == [
        (name, {"fleet_model": "small"}, {"ansible_connection": "local"}) for name in ("local-1", "local-2")
    ]


@pytest.mark.parametrize(
    ("selection", "agents", "cause"),
    [
        ({}, {}, "No agents"),
        ({"hosts": "nope"}, {"a": {}}, "matches no host.*: a"),
        ({"vmids": (200,)}, {}, "PROXMOX_HOST"),
        ({"vmids": (200,), "local": 1}, {}, "one way"),
        ({}, {"a": {"vmid": "two"}}, "vmid of a"),
        ({}, {"a": {"fleet_transport": "telnet"}}, "ssh or pct"),
    ],
)
def test_bad_selections(selection, agents, cause):
    with pytest.raises(InputError, match=cause):
        find_hosts(Selection(**selection), inventory(agents))


def test_listed_addresses_need_no_http_library():
    script = """
import sys
from fleet.cluster.discovery import Selection, find_hosts
from tests.support.cluster import inventory
assert find_hosts(Selection(vmids=(200,)), inventory({"a": {"vmid": 200, "ansible_host": "a.example"}}))[0].target
assert not {"requests", "proxmoxer", "paramiko"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_running_container_on_another_node_of_proxmox_8_2_is_not_called_stopped(proxmox):
    proxmox.version = (8, 2)
    proxmox.add_container(200, node="pve2", ip="192.0.2.200/24")
    proxmox.add_container(201, node="pve2")
    proxmox.add_container(202, node="pve2", running=False)
    static, dhcp, stopped = find(200, 201, 202)
    assert static.target.vars["ansible_host"] == "192.0.2.200"
    assert "Set its ansible_host" in dhcp.problem and "202 is stopped" in stopped.problem
