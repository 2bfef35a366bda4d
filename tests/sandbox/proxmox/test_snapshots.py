"""The clean snapshot is taken with the container shut down, and one that was taken running is replaced safely."""

import threading
from itertools import count

import pytest

from fleet.cluster.api.client import Proxmox
from fleet.errors import HostLost, InputError
from fleet.sandbox.machine import SandboxSpec
from fleet.sandbox.proxmox.manage import statuses
from tests.support.cluster import READY, inventory
from tests.support.proxmox.client import until

MADE, ADOPTED = READY["tags"], "fleet-sandbox;fleet-adopted"
SPARE = "fleet-spare-fleet-clean"


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def quick_tasks(proxmox):
    proxmox.timing.task = proxmox.timing.dhcp = 0


def add_with_running_snapshot(proxmox, vmid=205, tags=MADE, description="", **options):
    """A sandbox whose snapshot was taken while it ran, and that work has since changed."""
    guest = proxmox.add_container(vmid, tags=tags, **options)
    proxmox.backend.disks[vmid]["file"] = "clean"
    proxmox.take_snapshot(guest, "fleet-clean", description)
    proxmox.backend.disks[vmid]["file"] = "dirty"
    return guest


def assert_resets_clean_and_fast(proxmox, machine):
    proxmox.slow_mounts.clear()
    proxmox.backend.disks[machine.vmid]["file"] = "dirty"
    before = len(proxmox.writes())
    assert machine.reset(SandboxSpec()) == "rollback"
    assert [request.operation for request in proxmox.writes()[before:]] == ["rollback", "start"]
    assert proxmox.backend.disks[machine.vmid]["file"] == "clean"
    assert list(proxmox.guests[machine.vmid].snapshots) == ["fleet-clean"]
    assert not proxmox.slow_mounts


@pytest.mark.parametrize("options", [{}, {"ha": True}])
def test_an_adopted_container_is_snapshotted_stopped_and_started_again(proxmox, boxes, options):
    proxmox.add_container(205, **options)
    proxmox.backend.disks[205]["file"] = "clean"
    machine = boxes.one(adopt=lambda _: True)
    machine.bring_up()
    assert proxmox.running(205)
    assert_resets_clean_and_fast(proxmox, machine)


def test_a_clone_is_snapshotted_stopped_and_does_not_start_with_the_node(proxmox, boxes):
    proxmox.add_template(9000, onboot=1)
    proxmox.backend.disks[9000]["file"] = "clean"
    machine = boxes.one(fleet_template=9000)
    machine.bring_up()
    assert proxmox.running(205)
    assert_resets_clean_and_fast(proxmox, machine)
    assert not proxmox.guests[205].config["onboot"]


@pytest.mark.parametrize(("tags", "onboot"), [(MADE, 0), (ADOPTED, 1)])
def test_a_running_snapshot_is_taken_again_once_from_the_clean_state(proxmox, boxes, tags, onboot):
    guest = add_with_running_snapshot(proxmox, tags=tags, description="With my tools", onboot=1)
    machine = boxes.one()
    assert "takes its snapshot fleet-clean again" in boxes.said[0]
    assert machine.reset(SandboxSpec(memory_mb=2048)) == "rollback"
    assert (proxmox.slow_mounts, guest.config["memory"]) == ([205], 2048)
    assert_resets_clean_and_fast(proxmox, machine)
    assert (guest.config["memory"], guest.config["onboot"]) == (512, onboot)
    assert guest.snapshots["fleet-clean"].description.startswith("With my tools\n")
    machine.close()
    boxes.one()
    assert len(boxes.said) == 1


def test_starting_a_dirty_sandbox_takes_no_snapshot(proxmox, boxes):
    add_with_running_snapshot(proxmox)
    boxes.one().run("true")
    assert {request.operation for request in proxmox.writes()} == {"configure"}


@pytest.mark.parametrize(("tags", "storage"), [(MADE, "local-lvm"), (ADOPTED, "local-zfs")])
def test_being_killed_after_any_write_loses_nothing_and_keeps_nothing_dirty(proxmox, boxes, monkeypatch, tags, storage):
    write, left_behind = Proxmox.write, set()
    for last_write in count(1):
        writes, vmid = count(1), 300 + last_write

        def write_and_die(*arguments, writes=writes, last_write=last_write):
            write(*arguments)
            if next(writes) == last_write:
                raise Killed

        guest = add_with_running_snapshot(proxmox, vmid, tags, storage=storage)
        machine = boxes.one(vmid)
        with monkeypatch.context() as patch:
            patch.setattr(Proxmox, "write", write_and_die)
            try:
                machine.reset(SandboxSpec())
                break
            except Killed:
                left_behind.add(tuple(guest.snapshots))
        machine.close()
        assert statuses((), inventory(sandboxes={"box": vmid}))[0].problem is None

        machine = boxes.one(vmid)
        machine.run("true")
        proxmox.backend.disks[vmid]["file"] = "dirty"
        assert machine.reset(SandboxSpec()) == "rollback"
        assert_resets_clean_and_fast(proxmox, machine)
    assert left_behind == {("fleet-clean",), ("fleet-clean", SPARE), (SPARE,), (SPARE, "fleet-clean")}


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("operation", ["shutdown", "snapshot", "delete_snapshot"])
def test_a_lost_answer_does_not_stop_the_replacement(proxmox, boxes, operation, applied):
    add_with_running_snapshot(proxmox)
    proxmox.inject("timeout", operation, applied=applied)
    machine = boxes.one()
    machine.reset(SandboxSpec())
    assert any(request.status == 596 for request in proxmox.requests)
    assert_resets_clean_and_fast(proxmox, machine)


@pytest.mark.parametrize("operation", ["start", "shutdown", "snapshot"])
def test_the_old_snapshot_stays_if_no_spare_can_be_taken(proxmox, boxes, operation):
    guest = add_with_running_snapshot(proxmox)
    old = guest.snapshots["fleet-clean"]
    proxmox.inject("fail_task", operation, message="thin pool is full", times=None)
    with pytest.raises(HostLost, match="thin pool is full"):
        boxes.one().reset(SandboxSpec())
    assert list(guest.snapshots.values()) == [old]


def test_someone_elses_snapshot_is_never_taken_for_the_spare(proxmox, boxes):
    guest = add_with_running_snapshot(proxmox, tags=ADOPTED)
    proxmox.take_snapshot(guest, SPARE, "mine, and dirty")
    machine = boxes.one()
    with pytest.raises(HostLost, match=f"pct delsnapshot 205 {SPARE}"):
        machine.reset(SandboxSpec())
    assert list(guest.snapshots) == ["fleet-clean", SPARE]
    machine.close()
    del guest.snapshots["fleet-clean"]
    with pytest.raises(InputError, match="no snapshot fleet-clean"):
        boxes.one()


def test_no_command_runs_between_the_rollback_and_the_new_snapshot(proxmox, boxes):
    add_with_running_snapshot(proxmox)
    machine = boxes.one()
    proxmox.inject("slow_task", "shutdown", seconds=0.3)
    resetting = threading.Thread(target=machine.reset, args=(SandboxSpec(),))
    resetting.start()
    until(lambda: any(request.operation == "shutdown" for request in proxmox.writes()))
    machine.run("untrusted")
    assert [request.operation for request in proxmox.writes()][-3:] == ["snapshot", "delete_snapshot", "start"]
    resetting.join()
