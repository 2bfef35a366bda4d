import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.cluster.notes import LeaseRecord, SandboxNotes, read_notes, write_notes
from fleet.errors import HostLost, InputError
from fleet.sandbox.machine import SandboxSpec
from tests.support.cluster import READY
from tests.support.proxmox.client import until


def leased_elsewhere(seconds):
    return write_notes(
        "", SandboxNotes(205, lease=LeaseRecord("0123456789abcdef", "ann@desk/1", time.time() + seconds))
    )


def claim_on(proxmox):
    return read_notes(proxmox.guests[205].config.get("description", "")).lease


def test_notes_survive_any_text_around_them():
    chance = random.Random(3)
    for _ in range(300):
        own = "".join(chance.choices(["a", " ", "\n", "é", "fleet-lease:", "%20", "#"], k=chance.randint(0, 12)))
        lease = chance.choice([None, LeaseRecord("0" * 16, own + "x", 1_800_000_000.0)])
        notes = SandboxNotes(205, chance.choice([None, "9000", "local:vztmpl/a b"]), chance.random() < 0.5, lease)
        written = write_notes(write_notes(own, SandboxNotes(206, lease=LeaseRecord("1" * 16, "old", 0))), notes)
        assert read_notes(written + "\n") == notes
        assert written == write_notes(own, notes) and written.startswith(own.strip("\n"))


def test_a_lease_outlives_a_rollback_and_keeps_others_off_until_released(proxmox, boxes):
    proxmox.add_container(205, **READY)
    first = boxes.one()
    first.reset(SandboxSpec())
    with pytest.raises(InputError, match="is leased to"):
        boxes.one()
    first.close()
    assert claim_on(proxmox) is None
    with pytest.raises(HostLost, match="released"):
        first.run("true")
    boxes.one()


def test_another_machines_lease_holds_until_it_expires(proxmox, boxes):
    proxmox.add_container(204, **READY)
    guest = proxmox.add_container(205, **READY, description=leased_elsewhere(60))
    with pytest.raises(InputError, match="leased to ann@desk/1"):
        boxes.acquire(204, 205)
    assert not proxmox.writes()
    guest.config["description"] = leased_elsewhere(-1)
    assert boxes.one().reset(SandboxSpec()) == "rollback"


def test_a_dead_holder_on_this_machine_is_replaced_at_once(proxmox, boxes):
    proxmox.add_container(205, **READY)
    script = """
import os
from tests.support.cluster import Sandboxes
Sandboxes(None).one()
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    left = claim_on(proxmox)
    assert left.until > time.time() + 60
    boxes.one()
    assert claim_on(proxmox).id != left.id


@pytest.mark.parametrize("exists", [True, False])
def test_of_controllers_that_race_one_wins(proxmox, boxes, exists):
    proxmox.add_template(9000)
    if exists:
        proxmox.add_container(205, **READY)
    proxmox.inject("delay", "configure" if exists else "clone", seconds=0.3, times=3)
    with ThreadPoolExecutor(3) as pool:
        attempts = [pool.submit(boxes.one, fleet_template=9000) for _ in range(3)]
    losses = [str(attempt.exception()) for attempt in attempts if attempt.exception()]
    assert len(losses) == 2 and all("lease" in loss for loss in losses)
    assert claim_on(proxmox)


def test_a_lease_is_renewed_unasked(proxmox, boxes, monkeypatch):
    monkeypatch.setattr("fleet.sandbox.proxmox.lease.RENEW_S", 0.2)
    proxmox.add_container(205, **READY)
    boxes.one()
    first = claim_on(proxmox)
    until(lambda: claim_on(proxmox).until > first.until)
    assert claim_on(proxmox).id == first.id


def test_a_lost_lease_stops_writes_and_commands(proxmox, boxes):
    guest = proxmox.add_container(205, **READY)
    machine = boxes.one()
    machine.reset(SandboxSpec())
    guest.config["description"] = leased_elsewhere(60)
    before = len(proxmox.writes())
    for attempt in (lambda: machine.reset(SandboxSpec()), lambda: machine.run("true")):
        with pytest.raises(HostLost, match="ann@desk/1 has it now"):
            attempt()
    machine.close()
    assert len(proxmox.writes()) == before


def test_no_command_runs_on_a_lease_that_ran_out_during_a_sleep(proxmox, boxes, monkeypatch):
    monkeypatch.setattr("fleet.sandbox.proxmox.lease.DURATION_S", 0)
    guest = proxmox.add_container(205, **READY)
    machine = boxes.one()
    machine.run("true")
    guest.config["description"] = leased_elsewhere(60)
    with pytest.raises(HostLost, match="is lost"):
        machine.run("true")


def test_a_release_that_proxmox_missed_does_not_block_the_next_run(proxmox, boxes):
    proxmox.add_container(205, **READY)
    machine = boxes.one()
    proxmox.set_offline()
    machine.close()
    proxmox.set_offline(offline=False)
    assert claim_on(proxmox)
    assert boxes.held[0].unreleased == (205,)
    boxes.one().close()
    assert (claim_on(proxmox), boxes.held[1].unreleased) == (None, ())


def test_a_failure_to_make_one_releases_the_others(proxmox, boxes):
    proxmox.add_template(9000)
    proxmox.add_container(205, **READY)
    proxmox.inject("error", "clone", status=500, message="no space left", times=None)
    with pytest.raises(Exception, match="no space left"):
        boxes.acquire(205, 206, fleet_template=9000)
    assert claim_on(proxmox) is None


def test_an_interruption_during_a_slow_clone_ends_the_command_and_blocks_no_later_one(proxmox, boxes, tmp_path):
    proxmox.add_template(9000)
    proxmox.inject("slow_task", "clone", seconds=3)
    path = tmp_path / "hosts.ini"
    path.write_text("[sandboxes]\nbox vmid=205 fleet_template=9000\n")
    with subprocess.Popen([sys.executable, "-m", "fleet", "sandbox", "up", "-i", path], stderr=subprocess.PIPE) as up:
        until(lambda: 205 in proxmox.guests)
        up.send_signal(signal.SIGTERM)
        assert b"Traceback" not in up.stderr.read()
    assert up.returncode == 130
    assert boxes.one(fleet_template=9000).reset(SandboxSpec()) == "clone"
