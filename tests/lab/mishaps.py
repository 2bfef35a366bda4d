"""What can go wrong with a container behind Proxmox's back. Each public method is a control of the lab."""

import fcntl
import os
import queue
import select
import shutil
import struct
import threading
import time
from contextlib import suppress

from tests.lab.containers import BRIDGE, VAR_TMP_SIZE
from tests.lab.system import ip, sh

TUNSETIFF, IFF_TAP_NO_PI = 0x400454CA, 0x1002


class Mishaps:
    CONTROLS = (
        "kill",
        "restart",
        "cut_network",
        "restore_network",
        "fill_disk",
        "free_disk",
        "delay_network",
        "repair",
    )

    def __init__(self, cluster):
        self.cluster, self.containers = cluster, cluster.backend
        self.containers.after_start = self._wire
        self._killed, self._cut, self._full, self._delays = set(), set(), set(), {}

    def kill(self, vmid):
        self._killed.add(vmid)
        with self.cluster.editing(guest := self.cluster.guests[vmid]):
            self.containers.stop(guest)

    def restart(self, vmid):
        with self.cluster.editing(guest := self.cluster.guests[vmid]):
            self.containers.start(guest, settled=True)
        self._killed.discard(vmid)

    def cut_network(self, vmid):
        self._cut.add(vmid)
        self._wire(self.cluster.guests[vmid])

    def restore_network(self, vmid):
        """Undo a cut and a delay."""
        self._cut.discard(vmid)
        if line := self._delays.pop(vmid, None):
            line.close()
        if guest := self.cluster.guests.get(vmid):
            self._wire(guest, always=True)
            ip(f"neighbour flush to {self.cluster.address(vmid)}")

    def delay_network(self, vmid, milliseconds=50):
        """Add this much to each round trip."""
        if line := self._delays.pop(vmid, None):
            line.close()
        self._delays[vmid] = DelayLine(vmid, milliseconds / 2000)
        self._wire(self.cluster.guests[vmid])

    def fill_disk(self, vmid):
        """Shrink /var/tmp to what it holds, which fills it without using memory."""
        self._full.add(vmid)
        folder = self._var_tmp(vmid)
        (folder / ".full").write_text("A size of zero would mean no limit.")
        sh("mount", "-o", f"remount,size={shutil.disk_usage(folder).used}", folder)

    def free_disk(self, vmid):
        self._full.discard(vmid)
        if vmid in self.cluster.guests:
            sh("mount", "-o", f"remount,size={VAR_TMP_SIZE}", self._var_tmp(vmid))
            (self._var_tmp(vmid) / ".full").unlink(missing_ok=True)

    def repair(self):
        """Undo every mishap, fault and lock."""
        self.cluster.clear_faults()
        self.cluster.set_offline("pve", False)
        self.cluster.wait_for_tasks()
        for vmid in list(self.cluster.guests):
            self.cluster.unlock(vmid)
        for vmid in {*self._cut, *self._delays}:
            self.restore_network(vmid)
        for vmid in set(self._full):
            self.free_disk(vmid)
        for vmid in self._killed & self.cluster.guests.keys():
            if not self.cluster.running(vmid):
                self.restart(vmid)
        self._killed.clear()

    def _var_tmp(self, vmid):
        return self.containers.home(self.cluster.guests[vmid]) / "disk/var-tmp"

    def _wire(self, guest, *, always=False):
        """Plug the container into the lab's bridge, its delay line, or nothing."""
        vmid = guest.vmid
        if self.containers.pid(guest) and (always or vmid in self._cut or vmid in self._delays):
            bridge = self._delays[vmid].bridge if vmid in self._delays else BRIDGE
            ip(f"link set veth{vmid} " + ("nomaster" if vmid in self._cut else f"master {bridge}"))


class DelayLine:
    """Holds frames back between two tap devices. Small kernels lack the netem queue that would do this."""

    def __init__(self, vmid, seconds):
        self.bridge, self.seconds = f"slow{vmid}", seconds
        self._taps = [_tap(f"near{vmid}"), _tap(f"far{vmid}")]
        self._frames = queue.Queue(10000)
        self._closing = threading.Event()
        ip(
            f"link add {self.bridge} up type bridge",
            f"link set near{vmid} up master {BRIDGE}",
            f"link set far{vmid} up master {self.bridge}",
        )
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._receive, self._send)]
        for thread in self._threads:
            thread.start()

    def close(self):
        self._closing.set()
        for thread in self._threads:
            thread.join()
        for tap in self._taps:
            os.close(tap)
        ip(f"link delete {self.bridge}")

    def _receive(self):
        while not self._closing.is_set():
            for tap in select.select(self._taps, [], [], 0.1)[0]:
                other = self._taps[tap == self._taps[0]]
                self._frames.put((time.monotonic() + self.seconds, other, os.read(tap, 65536)))
        self._frames.put(None)

    def _send(self):
        for due, tap, frame in iter(self._frames.get, None):
            self._closing.wait(due - time.monotonic())
            with suppress(OSError):
                os.write(tap, frame)


def _tap(name):
    descriptor = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP_NO_PI))
    return descriptor
