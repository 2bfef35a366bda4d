import re
from pathlib import Path

import pytest

import fleet
from fleet.errors import HostLost, InputError
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.manage import statuses, take_down
from tests.support.cluster import READY, inventory

BOTH = {"a": 205, "b": 206}


def test_only_the_guard_writes():
    writers = [
        path.name
        for path in Path(fleet.__file__).parent.rglob("*.py")
        if re.search(r"proxmox\.write\(|import proxmoxer|from proxmoxer", path.read_text())
    ]
    assert sorted(writers) == ["client.py", "guard.py"]


@pytest.mark.parametrize(
    ("listed", "container", "cause"),
    [
        (inventory(sandboxes={"a": 205}), READY, "not declared"),
        (inventory({"b": 206}, {"a": 205}), READY, "is an agent"),
        (inventory({"b": 206}, BOTH), READY, "is an agent"),
        (inventory({"other-name": 206}, BOTH), READY, "is an agent"),
        (inventory(sandboxes=BOTH), {"snapshots": ["fleet-clean"], "protection": 1}, "lacks the tag"),
        (inventory(sandboxes=BOTH), READY | {"tags": "not-fleet-sandbox"}, "lacks the tag"),
        (inventory(sandboxes=BOTH), READY | {"description": "fleet-sandbox: vmid=205"}, "copy of sandbox 205"),
        (inventory(sandboxes=BOTH), READY | {"template": 1, "running": False}, "is a template"),
    ],
)
def test_one_wrong_vmid_refuses_the_whole_request(proxmox, boxes, listed, container, cause):
    proxmox.add_container(205, **READY)
    proxmox.add_container(206, **container)
    with pytest.raises(InputError, match=cause):
        boxes.acquire(205, 206, listed=listed)
    with pytest.raises(InputError, match=cause):
        take_down((205, 206), listed)
    assert not proxmox.writes()


def test_without_an_inventory_this_runs_agents_are_still_safe(proxmox, boxes):
    proxmox.add_container(205, **READY)
    with pytest.raises(InputError, match="is an agent"):
        boxes.one(listed=inventory(), agent_vmids=[205])
    assert boxes.one(listed=inventory()).reset(SandboxSpec()) == "rollback"


def test_a_virtual_machine_is_no_sandbox(proxmox, boxes):
    proxmox.add_vm(205, **READY)
    with pytest.raises(InputError, match="virtual machine"):
        boxes.one()


def test_a_container_in_use_is_never_cloned(proxmox, boxes):
    proxmox.add_container(200, running=False)
    with pytest.raises(InputError, match="not a template"):
        boxes.one(fleet_template=200)
    assert not proxmox.writes()


def test_removing_the_tag_stops_a_run_at_its_next_write(proxmox, boxes):
    guest = proxmox.add_container(205, **READY)
    machine = boxes.one()
    del guest.config["tags"]
    before = len(proxmox.writes())
    with pytest.raises(HostLost, match="lacks the tag"):
        machine.reset(SandboxSpec())
    machine.close()
    assert len(proxmox.writes()) == before


def test_a_snapshot_from_before_the_tag_is_never_rolled_back_to(proxmox, boxes):
    proxmox.add_container(205, snapshots=["fleet-clean"]).config["tags"] = "fleet-adopted;fleet-sandbox"
    with pytest.raises(InputError, match="from before"):
        boxes.one()
    assert not proxmox.writes()


def test_adoption_asks_first(proxmox, boxes):
    proxmox.add_container(205, "spare")
    wanted = []
    with pytest.raises(InputError, match="Nothing was adopted"):
        boxes.one(adopt=wanted.extend)
    assert wanted == ["205 (spare)"]
    assert not proxmox.writes()


def test_an_adopted_container_keeps_its_state_and_is_only_stopped(proxmox, boxes):
    guest = proxmox.add_container(205, tags="mine", description="My notes")
    proxmox.backend.disks[205]["file"] = "kept"
    machine = boxes.one(adopt=lambda _: True)
    machine.bring_up()
    proxmox.backend.disks[205]["file"] = "changed"
    assert machine.reset(SandboxSpec()) == "rollback"
    machine.close()
    assert proxmox.backend.disks[205]["file"] == "kept"
    assert set(guest.tags) == {"mine", "fleet-sandbox", "fleet-adopted"}
    assert guest.config["description"].startswith("My notes\n")
    assert "stopped" in take_down((), inventory(sandboxes={"a": 205}))[0].done
    assert not proxmox.running(205)


def test_adopting_a_copy_of_a_sandbox_does_not_make_it_destroyable(proxmox, boxes):
    proxmox.add_container(206, tags=READY["tags"], description="fleet-sandbox: vmid=205 unfinished")
    machine = boxes.one(206, adopt=lambda _: True)
    machine.bring_up()
    machine.close()
    take_down((), inventory(sandboxes={"b": 206}))
    assert set(proxmox.guests[206].tags) == {"fleet-sandbox", "fleet-adopted"}


@pytest.mark.parametrize(
    ("container", "cause"),
    [
        ({"storage": "local"}, "cannot be snapshotted"),
        ({"mp0": "/srv,mp=/srv"}, "cannot be snapshotted"),
        ({"snapshots": ["fleet-clean"]}, "will not replace"),
    ],
)
def test_what_cannot_be_adopted_is_left_alone(proxmox, boxes, container, cause):
    proxmox.add_container(205, **container)
    with pytest.raises(InputError, match=cause):
        boxes.one(adopt=lambda _: True)
    assert not proxmox.writes()


def test_down_destroys_what_fleet_made_unless_one_is_protected(proxmox):
    proxmox.add_container(205, **READY)
    protected = proxmox.add_container(206, **READY, protection=1)
    listed = inventory(sandboxes=BOTH | {"c": 207})
    with pytest.raises(InputError, match="protection"):
        take_down((), listed)
    assert not proxmox.writes()
    del protected.config["protection"]
    assert [outcome.done for outcome in take_down((), listed)] == ["destroyed", "destroyed", "already gone"]
    assert not proxmox.guests


def test_status_only_reads(proxmox, boxes):
    proxmox.add_container(205, **READY)
    proxmox.add_container(206, running=False)
    boxes.one()
    before = len(proxmox.writes())
    ours, stranger, missing = statuses((), inventory(sandboxes=BOTH | {"c": 207}))
    assert (ours.state, ours.origin, ours.snapshot, ours.problem) == ("running", "made", "fleet-clean", None)
    assert ours.leased_to
    assert (stranger.state, stranger.origin) == ("stopped", None) and "--adopt" in stranger.problem
    assert missing.state == "missing" and "fleet_template" in missing.problem
    assert len(proxmox.writes()) == before


def test_an_address_that_leads_elsewhere_gets_no_command(proxmox, boxes):
    proxmox.add_container(200)
    proxmox.add_container(205, **READY)
    machine = boxes.one(ansible_host=proxmox.address(200))
    with pytest.raises(HostLost, match="is not container 205"):
        machine.run("untrusted")
    assert (200, "untrusted") not in boxes.links["box205"].commands
