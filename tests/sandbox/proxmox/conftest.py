import pytest

from tests.support.cluster import Sandboxes


@pytest.fixture
def boxes(proxmox):
    held = Sandboxes(proxmox)
    yield held
    proxmox.clear_faults()
    for vmid in list(proxmox.guests):
        proxmox.unlock(vmid)
    held.release()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("fleet.cluster.guard.LOCK_S", 0.5)
    for name in ("lease.RELEASE_S", "machine.BOOT_S", "machine.RUNNING_S"):
        monkeypatch.setattr(f"fleet.sandbox.proxmox.{name}", 0.5)
