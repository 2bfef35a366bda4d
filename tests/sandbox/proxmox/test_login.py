"""`pct exec` works as soon as a container's first process exists, long before the container is fit for work."""

import pytest

from fleet.errors import HostLost
from fleet.hosts.connection import Completed
from fleet.sandbox.proxmox import login
from tests.support.cluster import READY


@pytest.fixture
def boot(proxmox, boxes):
    def boot(*states):
        """Start a sandbox whose systemd goes through these states. Gives the last one that fleet saw."""
        proxmox.add_container(205, running=False, **READY)
        machine, seen = boxes.one(fleet_transport="pct"), []

        def run(command, timeout):
            assert "systemctl is-system-running" in command
            seen.append(states[min(len(seen), len(states) - 1)])
            return Completed(0, b"0\n" if seen[-1] is None else f"0\nboot={seen[-1]}\n".encode(), "")

        boxes.links["box205"].run = run
        machine.bring_up()
        return seen[-1]

    return boot


@pytest.mark.parametrize("last", ["running", "degraded"])
def test_work_waits_for_the_boot(boot, last):
    assert boot("", "offline", "initializing", "starting", last) == last


def test_work_waits_for_dhcp(proxmox, boot):
    proxmox.timing.dhcp = 0.4
    boot(None)
    _, _, addresses = proxmox.backend.interfaces(proxmox.guests[205])[-1]
    assert f"{proxmox.address(205)}/24" in addresses


def test_a_stuck_service_or_a_bridge_without_dhcp_only_delays(proxmox, boot, monkeypatch):
    monkeypatch.setattr(login, "DHCP_S", 0.2)
    proxmox.timing.dhcp = 3600
    assert boot("starting") == "starting"


def test_a_link_that_has_gone_for_good_is_tried_once(proxmox, boxes):
    proxmox.add_container(205, **READY)
    machine, tries = boxes.one(), []

    def run(command, timeout):
        tries.append(error := HostLost("its Ansible worker has ended"))
        error.final = True
        raise error

    boxes.links["box205"].run = run
    with pytest.raises(HostLost, match="worker has ended"):
        machine.bring_up()
    assert len(tries) == 1


@pytest.mark.parametrize("running", [True, False])
def test_a_login_may_take_25_seconds(proxmox, boxes, running):
    proxmox.add_container(205, running=running, **READY)
    machine, connection = boxes.one(), boxes.links["box205"]
    answer = connection.run

    def run(command, timeout):
        assert timeout >= 2 * 25
        return answer(command)

    connection.run = run
    machine.bring_up()
    assert connection.commands


def test_a_stuck_early_boot_is_named(boot, impatient):
    with pytest.raises(HostLost, match="early boot"):
        boot("initializing")
