"""Making and resetting sandboxes, against each way in which Proxmox surprises its clients."""

import pytest

from fleet.errors import HostLost, InputError, OutageError
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.manage import take_down
from tests.support.cluster import READY, inventory
from tests.support.proxmox.access import ALL_PRIVILEGES
from tests.support.proxmox.cluster import OSTEMPLATE

KEY = "ssh-ed25519 AAAAC3Nza test"


def operations(proxmox):
    return [request.operation for request in proxmox.writes() if request.operation != "configure"]


def resets_clean(proxmox, machine, spec=None):
    machine.run("true")
    proxmox.backend.disks[machine.vmid]["planted"] = "x"
    method = machine.reset(spec or SandboxSpec())
    assert "planted" not in proxmox.backend.disks[machine.vmid]
    assert proxmox.running(machine.vmid)
    machine.run("true")
    return method


def test_missing_sandboxes_are_linked_clones_made_one_at_a_time(proxmox, boxes):
    proxmox.add_template(9000, tags="base;fleet-adopted", protection=1)
    proxmox.timing.task = 0.05
    for machine in boxes.acquire(205, 206, 207, fleet_template=9000):
        assert resets_clean(proxmox, machine) == "rollback"
        guest = proxmox.guests[machine.vmid]
        assert (guest.origin, list(guest.snapshots)) == (9000, ["fleet-clean"])
        assert set(guest.tags) == {"base", "fleet-sandbox", "fleet-made"}
        assert not guest.config["protection"]
    assert all(request.status == 200 for request in proxmox.writes())


def test_a_reset_is_one_rollback_and_an_explicit_start(proxmox, boxes):
    proxmox.add_container(205, **READY)
    assert resets_clean(proxmox, boxes.one()) == "rollback"
    assert operations(proxmox) == ["rollback", "start"]
    assert not any("start" in request.params for request in proxmox.writes())


def test_storage_without_links_or_snapshots_is_reset_by_a_full_clone(proxmox, boxes):
    proxmox.add_template(9000, storage="local")
    machine = boxes.one(fleet_template=9000)
    assert resets_clean(proxmox, machine) == "clone"
    assert proxmox.guests[205].origin is None
    machine.close()
    assert resets_clean(proxmox, boxes.one(fleet_template=9000)) == "clone"


def test_clones_never_keep_a_templates_static_address(proxmox, boxes):
    proxmox.add_template(9000, ip="192.0.2.9/24,gw=192.0.2.1", net1="name=eth1,bridge=vmbr0,ip=198.51.100.9/24")
    hosts = {
        "a": 205,
        "b": {"vmid": 206, "ansible_host": "192.0.2.206"},
        "c": {"vmid": 207, "fleet_address": "192.0.2.77/25"},
    }
    boxes.acquire(205, 206, 207, listed=inventory(sandboxes=hosts, fleet_template=9000))
    assert [(proxmox.guests[vmid].net0["ip"], proxmox.guests[vmid].net0.get("gw")) for vmid in (205, 206, 207)] == [
        ("dhcp", None),
        ("192.0.2.206/24", "192.0.2.1"),
        ("192.0.2.77/25", "192.0.2.1"),
    ]
    assert "ip=dhcp" in proxmox.guests[205].config["net1"]


@pytest.mark.parametrize(
    "source", [{"fleet_template": 9000}, {"fleet_ostemplate": OSTEMPLATE, "fleet_ssh_public_key": KEY}]
)
def test_a_token_with_rights_on_a_pool_alone_can_do_everything(proxmox, boxes, source):
    proxmox.add_template(9000, pool="fleet")
    proxmox.acl = {"/pool/fleet": ALL_PRIVILEGES, "/storage": {"Datastore.AllocateSpace"}, "/sdn": {"SDN.Use"}}
    for _ in range(2):
        machine = boxes.one(fleet_pool="fleet", **source)
        assert resets_clean(proxmox, machine) == "rollback"
        machine.close()
        assert take_down((), inventory(sandboxes={"a": 205}))[0].done == "destroyed"


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"fleet_template": 9000, "fleet_pool": "other"}, "Name that pool as fleet_pool"),
        ({"fleet_ostemplate": OSTEMPLATE, "fleet_ssh_public_key": KEY}, "Name that pool as fleet_pool"),
        ({"fleet_template": 9001, "fleet_pool": "fleet"}, "pveum pool modify POOL --vms 9001"),
        ({"vmid": 206, "adopt": lambda _: True}, "pveum pool modify POOL --vms 206"),
    ],
)
def test_working_outside_the_pool_is_refused_with_the_pool_as_remedy(proxmox, boxes, options, remedy):
    proxmox.add_template(9000, pool="fleet")
    proxmox.add_template(9001)
    proxmox.add_container(206)
    proxmox.acl = {"/vms": {"VM.Audit"}, "/pool/fleet": ALL_PRIVILEGES, "/storage": ALL_PRIVILEGES}
    with pytest.raises(OutageError, match=remedy):
        boxes.one(**options)


def test_an_os_template_gets_the_public_key_and_never_a_private_one(proxmox, boxes, tmp_path):
    (tmp_path / "key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n")
    (tmp_path / "key.pub").write_text(KEY + "\n")
    with pytest.raises(InputError, match="no public key"):
        boxes.one(fleet_ostemplate=OSTEMPLATE, fleet_ssh_public_key=tmp_path / "key")
    boxes.one(fleet_ostemplate=OSTEMPLATE, ansible_ssh_private_key_file=tmp_path / "key")
    assert proxmox.backend.disks[205]["authorized_keys"] == KEY
    assert proxmox.guests[205].config["unprivileged"]


def test_warnings_slow_dhcp_and_high_availability_are_waited_out(proxmox, boxes):
    proxmox.add_container(205, **READY, features="", ha=True)
    proxmox.timing.task, proxmox.timing.dhcp = 0.05, 0.3
    assert resets_clean(proxmox, boxes.one()) == "rollback"
    assert operations(proxmox) == ["rollback", "start"]


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("operation", ["clone", "configure", "start", "snapshot", "rollback", "destroy", "task_status"])
def test_a_lost_answer_is_survived_whether_or_not_the_write_ran(proxmox, boxes, operation, applied):
    proxmox.add_template(9000)
    proxmox.inject("timeout", operation, applied=applied)
    machine = boxes.one(fleet_template=9000)
    assert resets_clean(proxmox, machine) == "rollback"
    machine.close()
    assert take_down((), inventory(sandboxes={"a": 205}))[0].done == "destroyed"
    assert list(proxmox.guests) == [9000]
    assert any(request.status == 596 for request in proxmox.requests)


@pytest.mark.parametrize("operation", ["clone", "start", "snapshot"])
def test_a_task_that_fails_once_is_tried_again(proxmox, boxes, operation):
    proxmox.add_template(9000)
    proxmox.inject("fail_task", operation)
    boxes.one(fleet_template=9000).bring_up()
    expected = ["clone", "start", "shutdown", "snapshot", "start"]
    expected.insert(expected.index(operation), operation)
    assert operations(proxmox) == expected
    assert "fleet-clean" in proxmox.guests[205].snapshots


def test_a_start_that_keeps_failing_fails_the_reset(proxmox, boxes):
    proxmox.add_container(205, **READY)
    proxmox.inject("fail_task", "start", message="startup for container '205' failed", times=None)
    with pytest.raises(HostLost, match="startup for container"):
        boxes.one().reset(SandboxSpec())
    assert operations(proxmox).count("start") == 3


def test_a_storage_failure_names_the_lock_that_it_leaves(proxmox, boxes):
    proxmox.add_container(205, **READY)
    proxmox.inject("fail_task", "rollback", message="thin pool is full")
    machine = boxes.one()
    for _ in range(2):  # The second try does not wait for the lock that the first one left.
        with pytest.raises(HostLost, match=r"thin pool is full.*pct unlock 205"):
            machine.reset(SandboxSpec())


def test_a_later_zfs_snapshot_is_named_and_kept(proxmox, boxes):
    guest = proxmox.add_container(205, **READY, storage="local-zfs")
    proxmox.take_snapshot(guest, "mine")
    with pytest.raises(HostLost, match="delete the later ones"):
        boxes.one().reset(SandboxSpec())
    assert "mine" in guest.snapshots


def test_passing_locks_are_waited_for(proxmox, boxes):
    proxmox.add_template(9000)
    proxmox.lock(9000, "disk", seconds=0.3)
    machine = boxes.one(fleet_template=9000)
    machine.bring_up()
    proxmox.lock(205, "backup", seconds=0.3)
    assert resets_clean(proxmox, machine) == "rollback"
    proxmox.timing.lock_wait = 0.05
    proxmox.hold_config_file(205, 0.4)
    assert resets_clean(proxmox, machine) == "rollback"


def test_a_stale_lock_is_given_up_on(proxmox, boxes, impatient):
    proxmox.add_container(205, **READY)
    proxmox.lock(205, "rollback")
    with pytest.raises(OutageError, match=r"locked \(rollback\).*pct unlock"):
        boxes.one()


def test_a_template_that_refuses_the_login_gets_a_remedy_and_is_cloned_again_once_fixed(proxmox, boxes):
    proxmox.add_template(9000)
    machine = boxes.one(fleet_template=9000)
    boxes.links["box205"].failure = "box205 is unreachable: SSH refused the login"
    with pytest.raises(HostLost, match="authorized_keys of template 9000"):
        machine.reset(SandboxSpec())
    machine.close()
    assert not proxmox.guests[205].snapshots
    proxmox.backend.disks[9000]["authorized_keys"] = KEY
    boxes.one(fleet_template=9000).bring_up()
    assert proxmox.backend.disks[205]["authorized_keys"] == KEY


def test_a_clone_that_was_never_tagged_is_known_by_its_note(proxmox, boxes):
    proxmox.add_template(9000)
    proxmox.inject("error", "configure", status=500, message="gone", times=None)
    with pytest.raises(OutageError):
        boxes.one(fleet_template=9000)
    assert not proxmox.guests[205].tags
    proxmox.clear_faults()
    assert resets_clean(proxmox, boxes.one(fleet_template=9000)) == "rollback"


def test_a_sandbox_without_an_address_is_given_up_on(proxmox, boxes, impatient):
    proxmox.add_container(205, **READY, ip="manual")
    with pytest.raises(HostLost, match="fleet_address"):
        boxes.one().reset(SandboxSpec())


def test_a_shape_lasts_until_the_next_reset(proxmox, boxes):
    guest = proxmox.add_container(205, **READY)
    machine = boxes.one()
    machine.reset(SandboxSpec(cpus=1.5, memory_mb=2048))
    assert (guest.config["cores"], float(guest.config["cpulimit"]), guest.config["memory"]) == (2, 1.5, 2048)
    machine.reset(SandboxSpec())
    assert guest.config["memory"] == 512 and "cpulimit" not in guest.config


def test_images_choose_their_templates(proxmox, boxes):
    proxmox.add_template(9000)
    proxmox.add_template(9001)
    variables = {"fleet_template": 9000, "fleet_images": {"fedora": 9001, "ubuntu:24.04": "9001"}}
    machine = boxes.one(**variables)
    machine.bring_up()
    for image, method, template in [
        ("python:3.12-slim-bookworm", "rollback", 9000),
        ("docker.io/library/fedora:41", "clone", 9001),
        ("ubuntu:24.04@sha256:ab", "rollback", 9001),
        ("ubuntu:22.04", "clone", 9000),
        ("fedora", "clone", 9001),
    ]:
        assert (resets_clean(proxmox, machine, SandboxSpec(image)), proxmox.guests[205].origin) == (method, template)
    with pytest.raises(InputError, match="fleet_images"):
        machine.reset(SandboxSpec("alpine:3"))
    machine.close()
    assert boxes.one(**variables).reset(SandboxSpec()) == "clone"
    assert proxmox.guests[205].origin == 9000


def test_nothing_is_destroyed_for_a_template_that_is_missing(proxmox, boxes):
    proxmox.add_container(205, **READY)
    with pytest.raises(InputError, match="no container template 9001"):
        boxes.one(fleet_template=9000, fleet_images={"fedora": 9001}).reset(SandboxSpec("fedora"))
    assert not operations(proxmox)


def test_an_adopted_sandbox_is_never_replaced_for_an_image(proxmox, boxes):
    proxmox.add_template(9001)
    proxmox.add_container(205, **READY | {"tags": "fleet-sandbox;fleet-adopted"})
    with pytest.raises(InputError, match="adopted"):
        boxes.one(fleet_template=9000, fleet_images={"fedora": 9001}).reset(SandboxSpec("fedora"))
    assert not operations(proxmox)


def test_a_host_key_is_forgotten_only_when_the_container_is_made(proxmox, boxes):
    proxmox.add_template(9001)
    proxmox.add_container(205, **READY)
    machine = boxes.one(fleet_template=9000, fleet_images={"fedora": 9001})
    known_hosts = boxes.held[0].containers[0].known_hosts
    known_hosts.write_text("a key")
    machine.reset(SandboxSpec())
    assert known_hosts.exists()
    machine.reset(SandboxSpec("fedora"))
    assert not known_hosts.exists()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({}, "nothing to make it from"),
        ({"fleet_template": "debian"}, "fleet_template"),
        ({"fleet_template": 9000, "fleet_ostemplate": OSTEMPLATE}, "Keep one"),
        ({"fleet_snapshot": "current"}, "fleet_snapshot"),
        ({"fleet_snapshot": "../../200"}, "fleet_snapshot"),
        ({"fleet_address": "192.0.2.5"}, "prefix"),
        ({"fleet_address": "192.0.2.500/24"}, "fleet_address"),
        ({"fleet_address": "192.0.2.5/24"}, "same fleet_address"),
        ({"fleet_images": ["fedora"]}, "fleet_images"),
    ],
)
def test_bad_declarations_are_refused_before_any_write(proxmox, boxes, variables, cause):
    with pytest.raises(InputError, match=cause):
        boxes.acquire(205, 206, **variables)
    assert not proxmox.writes()
