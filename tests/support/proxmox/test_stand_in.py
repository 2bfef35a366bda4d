"""The stand-in is only useful if it is as awkward as Proxmox, so each trap is pinned here."""

import json
import re

import pytest
import requests
from proxmoxer import ResourceException

from tests.support.proxmox import ALL_PRIVILEGES, READ_PRIVILEGES, StandIn
from tests.support.proxmox.client import connect, outcome, until
from tests.support.proxmox.cluster import OSTEMPLATE


@pytest.fixture
def api(proxmox):
    proxmox.timing.task = 0
    proxmox.add_container(205, tags="B;a", snapshots=["clean"], pool="fleet")
    proxmox.add_template(9000, tags="base", ip="192.0.2.9/24", pool="fleet")
    return connect(proxmox.env)


@pytest.fixture
def lxc(api):
    return api.nodes("pve").lxc


def refusal(call, **params):
    with pytest.raises(ResourceException) as caught:
        call(**params)
    error = caught.value
    return error.status_code, error.errors if error.status_code == 400 else error.content


def test_the_certificate_and_the_token_are_checked(proxmox, api):
    assert api.version.get()["release"] == "9.1"
    with pytest.raises(requests.exceptions.SSLError):
        connect(proxmox.env, verify_ssl=True).version.get()
    assert refusal(connect(proxmox.env, token_value="wrong").version.get) == (401, "Authentication failed!")


def test_parameters_are_verified(proxmox, api, lxc):
    proxmox.audited = False
    assert refusal(lxc(9000).clone.post, full=True, name="x") == (
        400,
        {
            "newid": "property is missing and it is not optional",
            "full": "type check ('boolean') failed - got 'True'",
            "name": "property is not defined in schema and the schema does not allow additional properties",
        },
    )
    assert refusal(lxc(205).config.put, tags="a:b")[0] == 400
    assert refusal(lxc(205).exec.post) == (501, "Method 'POST /nodes/pve/lxc/205/exec' not implemented")


def test_a_missing_container_is_never_a_404(api, lxc):
    missing = "Configuration file 'nodes/pve/lxc/300.conf' does not exist"
    assert refusal(lxc(300).config.get) == (500, missing)
    assert outcome(api, lxc(300).status.start.post()) == missing
    assert lxc(300).interfaces.get() is None
    assert api.cluster.nextid.get(vmid=300) == "300"
    assert refusal(api.cluster.nextid.get, vmid=205) == (400, {"vmid": "VM 205 already exists"})


def test_resources_are_stale(proxmox, api, lxc):
    def listed(vmid):
        return next(entry for entry in api.cluster.resources.get(type="vm") if entry["vmid"] == vmid)

    assert outcome(api, lxc(9000).clone.post(newid=206)) == "OK"
    assert (listed(206)["status"], "name" in listed(206)) == ("unknown", False)
    assert outcome(api, lxc(205).delete(force=1)) == "OK"
    assert outcome(api, lxc(9000).clone.post(newid=205, hostname="new")) == "OK"
    assert (listed(205)["status"], listed(205)["name"], listed(205)["tags"]) == ("running", "ct205", "base")
    proxmox.sample()
    assert (listed(205)["status"], listed(205)["name"]) == ("stopped", "new")


def test_an_offline_node_cannot_be_reached(proxmox, api):
    proxmox.add_container(300, node="pve2")
    proxmox.set_offline("pve2")
    assert refusal(api.nodes("pve2").lxc(300).config.get) == (595, "No route to host")
    assert {e["vmid"]: e["status"] for e in api.cluster.resources.get(type="vm")}[300] == "unknown"


def test_a_token_without_rights_sees_empty_lists(proxmox, api, lxc):
    proxmox.acl = {}
    assert api.cluster.resources.get(type="vm") == lxc.get() == []
    assert api.access.permissions.get() == {}
    assert refusal(lxc(205).config.get) == (403, "Permission check failed (/vms/205, VM.Audit)")
    proxmox.acl = {"/": READ_PRIVILEGES}
    assert refusal(lxc(205).status.stop.post) == (403, "Permission check failed (/vms/205, VM.PowerMgmt)")


def test_rights_on_a_pool_end_with_membership(proxmox, api, lxc):
    proxmox.acl = {"/pool/fleet": ALL_PRIVILEGES, "/storage": {"Datastore.AllocateSpace"}, "/sdn": {"SDN.Use"}}
    assert outcome(api, lxc(205).delete(force=1)) == "OK"
    assert refusal(lxc(205).config.get)[0] == 403
    assert refusal(lxc(9000).clone.post, newid=205) == (403, "Permission check failed")
    assert refusal(lxc.post, vmid=205, ostemplate=OSTEMPLATE) == (403, "Permission check failed")
    assert refusal(lxc.post, vmid=205, ostemplate=OSTEMPLATE, pool="fleet", tags="a")[0] == 403
    assert outcome(api, lxc(9000).clone.post(newid=205, pool="fleet")) == "OK"
    assert "VM.Audit" in api.access.permissions.get()["/vms/205"]


def test_the_address_comes_late_and_after_other_interfaces(proxmox, api, lxc):
    proxmox.timing.dhcp = 60
    assert outcome(api, lxc(205).status.stop.post()) == "OK"
    assert lxc(205).interfaces.get() is None
    assert outcome(api, lxc(205).status.start.post()) == "OK"
    found = lxc(205).interfaces.get()
    assert [(entry["name"], "inet" in entry) for entry in found] == [("lo", True), ("docker0", True), ("eth0", False)]
    assert found[2]["hwaddr"].upper() in lxc(205).config.get()["net0"]
    proxmox.timing.dhcp = 0
    assert lxc(205).interfaces.get()[2]["inet"] == f"{proxmox.address(205)}/24"
    proxmox.version = (8, 0)
    assert refusal(lxc(205).interfaces.get)[0] == 501


def test_a_virtual_machine_answers_through_its_guest_agent(proxmox, api):
    def ask(vmid):
        return api.nodes("pve").qemu(vmid).agent("network-get-interfaces").get

    proxmox.add_vm(300, ip="192.0.2.3/24")
    proxmox.add_vm(301, guest_agent="stopped")
    assert ask(300)()["result"][-1]["ip-addresses"][0] == {
        "ip-address": "192.0.2.3",
        "prefix": 24,
        "ip-address-type": "ipv4",
    }
    assert refusal(ask(301)) == (500, "QEMU guest agent is not running")


def test_a_lock_fails_the_task_not_the_request(proxmox, api, lxc):
    proxmox.lock(205)
    upid = lxc(205).status.stop.post()
    assert re.fullmatch(r"UPID:pve(:[0-9A-F]{8}){3}:vzstop:205:fleet@pve!bench:", upid)
    assert outcome(api, upid) == "CT is locked (backup)"
    assert api.nodes("pve").tasks(upid).log.get() == [{"n": 1, "t": "TASK ERROR: CT is locked (backup)"}]
    proxmox.unlock(205)
    proxmox.timing.lock_wait = 0.01
    proxmox.hold_config_file(205, 60)
    assert outcome(api, lxc(205).status.stop.post()).startswith("can't lock file")


def test_rollback_reverts_tags_keeps_the_description_and_ignores_protection(proxmox, api, lxc):
    lxc(205).config.put(tags="other", description="lease", protection=1)
    proxmox.backend.disks[205]["planted"] = "x"
    assert outcome(api, lxc(205).snapshot("clean").rollback.post()) == "OK"
    config = lxc(205).config.get()
    assert (config["tags"], config["description"], "protection" in config) == ("a;b", "lease\n", False)
    assert "planted" not in proxmox.backend.disks[205]
    assert not proxmox.running(205)


def test_rollback_reports_success_although_its_start_fails(proxmox, api, lxc):
    proxmox.inject("fail_task", "start")
    assert outcome(api, lxc(205).snapshot("clean").rollback.post(start=1)) == "OK"
    proxmox.wait_for_tasks()
    assert not proxmox.running(205)


def test_a_failed_rollback_leaves_its_lock(proxmox, api, lxc):
    proxmox.inject("fail_task", "rollback", message="no space")
    assert outcome(api, lxc(205).snapshot("clean").rollback.post()) == "no space"
    assert lxc(205).status.current.get()["lock"] == "rollback"


def test_storages_differ(proxmox, api, lxc):
    proxmox.add_container(300, storage="local-zfs", snapshots=["old", "new"])
    proxmox.add_container(301, storage="local")
    proxmox.add_template(9001, storage="local")
    assert "not most recent snapshot" in outcome(api, lxc(300).snapshot("old").rollback.post())
    assert outcome(api, lxc(300).snapshot("new").delete()) == "OK"
    assert [entry["name"] for entry in lxc(300).snapshot.get()] == ["old", "current"]
    assert lxc(301).feature.get(feature="snapshot") == {"hasFeature": 0}
    assert outcome(api, lxc(301).snapshot.post(snapname="clean")) == "snapshot feature is not available"
    assert "Linked clone feature" in refusal(lxc(9001).clone.post, newid=302)[1]
    assert outcome(api, lxc(9001).clone.post(newid=302, full=1)) == "OK"


@pytest.mark.parametrize(("storage", "slow"), [("local-lvm", [300, 301, 300]), ("local-zfs", [])])
def test_a_copy_of_a_mounted_ext4_disk_is_slow_to_mount_until_it_has_been_mounted(proxmox, api, lxc, storage, slow):
    def roll_back(name):
        assert outcome(api, lxc(300).snapshot(name).rollback.post()) == "OK"

    proxmox.add_container(300, storage=storage)
    assert outcome(api, lxc(300).snapshot.post(snapname="running")) == "OK"
    roll_back("running")
    assert outcome(api, lxc(300).snapshot.post(snapname="unmounted")) == "OK"
    assert outcome(api, lxc(300).status.start.post()) == "OK"
    if slow:
        assert outcome(api, lxc(300).clone.post(newid=301, snapname="running", full=0)) == "OK"
    roll_back("unmounted")  # Stopped when it was taken, yet never mounted since the rollback.
    assert outcome(api, lxc(300).status.start.post()) == "OK"
    assert outcome(api, lxc(300).status.shutdown.post()) == "OK"
    assert outcome(api, lxc(300).snapshot.post(snapname="stopped")) == "OK"
    roll_back("stopped")
    assert outcome(api, lxc(300).status.start.post()) == "OK"
    assert proxmox.slow_mounts == slow


def test_only_some_storages_link_a_clone_to_a_snapshot(proxmox, api, lxc):
    proxmox.add_container(300, storage="local-zfs", snapshots=["clean"])
    assert outcome(api, lxc(205).clone.post(newid=301, snapname="clean", full=0)) == "OK"
    assert "Linked clone feature" in refusal(lxc(300).clone.post, newid=302, snapname="clean", full=0)[1]
    assert "Linked clone feature" in refusal(lxc(205).clone.post, newid=302, full=0)[1]


def test_version_8_has_its_own_wording_and_privileges(proxmox, lxc, api):
    proxmox.version = (8, 4)
    proxmox.acl = {"/": ALL_PRIVILEGES - {"VM.Monitor"}}
    assert refusal(lxc(205).clone.post, newid=301)[1].startswith("Cannot do full clones")
    assert "VM.Monitor" in refusal(api.nodes("pve").qemu(205).agent("network-get-interfaces").get)[1]


def test_a_stale_digest_is_refused(lxc):
    digest = lxc(205).config.get()["digest"]
    lxc(205).config.put(description="first", digest=digest)
    assert "modified configuration" in refusal(lxc(205).config.put, description="second", digest=digest)[1]


def test_a_clone_keeps_address_tags_and_host_key_but_creation_does_not(proxmox, api, lxc):
    assert outcome(api, lxc(9000).clone.post(newid=206)) == "OK"
    assert outcome(api, lxc.post(vmid=207, ostemplate=OSTEMPLATE, rootfs="local-lvm:8")) == "WARNINGS: 1"
    clone, disks = proxmox.guests[206], proxmox.backend.disks
    assert (clone.net0["ip"], clone.tags, clone.template) == ("192.0.2.9/24", ["base"], False)
    assert clone.net0["hwaddr"] != proxmox.guests[9000].net0["hwaddr"]
    assert disks[206]["host_key"] == disks[9000]["host_key"] != disks[207]["host_key"]


def test_a_clone_locks_its_source_and_a_failed_one_vanishes(proxmox, api, lxc):
    proxmox.inject("fail_task", "clone", vmid=206, message="no space")
    assert outcome(api, lxc(9000).clone.post(newid=206)) == "clone failed: no space"
    assert 206 not in proxmox.guests
    proxmox.inject("slow_task", "clone", seconds=60)
    assert ":vzclone:9000:" in lxc(9000).clone.post(newid=206)
    assert lxc(206).config.get()["lock"] == "create"
    assert refusal(lxc(9000).clone.post, newid=207) == (500, "CT is locked (disk)")


def test_a_managed_guest_stops_after_its_task_has_ended(proxmox, api, lxc):
    proxmox.timing.task = 0.01
    proxmox.add_container(300, ha=True)
    assert ":hastop:" in lxc(300).status.stop.post()
    until(lambda: not proxmox.running(300))


def test_request_faults_last_as_often_as_asked(proxmox, api, lxc):
    proxmox.inject("timeout", "stop")
    proxmox.inject("error", "version", times=2, status=503)
    assert refusal(lxc(205).status.stop.post)[0] == 596
    until(lambda: not proxmox.running(205))
    assert [refusal(api.version.get)[0] for _ in range(2)] == [503, 503]
    assert "version" in api.version.get()
    with pytest.raises(ValueError, match="Unknown operation"):
        proxmox.inject("error", "rolback")


def test_stand_ins_share_one_log(monkeypatch, tmp_path):
    monkeypatch.setenv("PVE_REQUEST_LOG", str(log := tmp_path / "log"))
    for vmid in (200, 201):
        with StandIn() as pve:
            connect(pve.env).nodes("pve").lxc(vmid).status.start.post()
            assert [(request.operation, request.status) for request in pve.writes(vmid)] == [("start", 200)]
    assert [json.loads(line)["vmid"] for line in log.read_text().splitlines()] == [200, 201]
