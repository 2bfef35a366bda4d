"""The stand-in's back end on unprivileged LXC containers. `tests.support.proxmox.memory.Memory` has the same methods.

A container's folder holds `disk/` (its overlay's upper layer, its /var/tmp and a list of lower layers), and a copy
of that for each snapshot. /var/tmp is a file system of its own, so that it can be filled.
"""

import json
import os
import shutil
import threading
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path

from tests.lab.provision import BASE, ID_SHIFT, template_layers
from tests.lab.system import ip, new_ssh_key, sh
from tests.support.proxmox.model import ApiError

BRIDGE = "vmbr0"
VAR_TMP_SIZE = "4g"
CGROUP_V2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
CONFIG = """\
lxc.include = /usr/share/lxc/config/common.conf
lxc.include = /usr/share/lxc/config/userns.conf
lxc.idmap = u 0 {shift} 65536
lxc.idmap = g 0 {shift} 65536
lxc.apparmor.profile = unchanged
lxc.uts.name = {name}
lxc.rootfs.path = dir:{home}/root
lxc.signal.halt = SIGTERM
lxc.tty.max = 0
lxc.mount.entry = tmpfs run tmpfs mode=755 0 0
lxc.mount.entry = tmpfs dev/shm tmpfs mode=1777,create=dir 0 0
lxc.mount.entry = {home}/disk/var-tmp var/tmp none bind 0 0
lxc.cgroup.dir = {cgroup}/{vmid}
lxc.cgroup.relative = {relative}
"""
NETWORK = """\
lxc.net.0.type = veth
lxc.net.0.link = {bridge}
lxc.net.0.name = {name}
lxc.net.0.hwaddr = {hwaddr}
lxc.net.0.veth.pair = veth{vmid}
lxc.net.0.flags = up
"""
NESTING = """\
lxc.mount.entry = proc dev/.lxc/proc proc create=dir,optional 0 0
lxc.mount.entry = sys dev/.lxc/sys sysfs create=dir,optional 0 0
"""


def exclusive(method):
    """A mishap may strike in the middle of a task; the lab's own bookkeeping must survive that."""

    @wraps(method)
    def locked(self, guest, *args, **options):
        with self._locks.setdefault(guest.vmid, threading.RLock()):
            return method(self, guest, *args, **options)

    return locked


class Containers:
    def __init__(self, folder, subnet, timing):
        self.path = folder / "containers"
        self.cgroup = folder.name
        self.subnet = subnet  # Two numbers, such as "10.77".
        self.timing = timing
        self.after_start = lambda guest: None
        self._pids, self._locks = {}, {}

    def home(self, guest):
        return self.path / str(guest.vmid)

    def lxc(self, action, guest, *arguments):
        return sh(f"lxc-{action}", "-P", self.path, "-n", guest.vmid, *arguments)

    def create(self, guest, public_keys):
        disk = self._new_disk(guest)
        upper = disk / "upper"
        (upper / "etc/ssh").mkdir(parents=True)
        (upper / "root").mkdir(0o700)
        (upper / "root/.ssh").mkdir(0o700)
        (upper / "root/.ssh/authorized_keys").write_text(public_keys)
        new_ssh_key(upper / "etc/ssh/ssh_host_ed25519_key")
        for path in (upper, *upper.rglob("*")):
            os.chown(path, ID_SHIFT, ID_SHIFT)
        layers = template_layers() if guest.template else [BASE]
        (disk / "layers").write_text(":".join(map(str, layers)))

    def host_key(self, guest):
        return (self.home(guest) / "disk/upper/etc/ssh/ssh_host_ed25519_key.pub").read_text()

    def clone(self, source, target, snapname):
        copied = self.home(source) / (f"snapshot-{snapname}" if snapname else "disk")
        sh("cp", "-a", "-T", copied, self._new_disk(target))

    @exclusive
    def destroy(self, guest):
        if self.home(guest).exists():
            self._drop_disk(guest)
            shutil.rmtree(self.home(guest))

    @exclusive
    def snapshot(self, guest, name):
        with self._frozen(guest):
            sh("cp", "-a", self.home(guest) / "disk", self.home(guest) / f"snapshot-{name}")

    def delete_snapshot(self, guest, name):
        shutil.rmtree(self.home(guest) / f"snapshot-{name}")

    @exclusive
    def rollback(self, guest, name):
        self._drop_disk(guest)
        self.clone(guest, guest, name)

    @exclusive
    def start(self, guest, *, settled=False):
        home = self.home(guest)
        self.stop(guest)  # It may have died by itself, leaving its root mounted.
        layers = (home / "disk/layers").read_text()
        options = f"lowerdir={layers},upperdir={home}/disk/upper,workdir={home}/work,redirect_dir=on,index=off"
        sh("mount", "-t", "overlay", "overlay", "-o", options + ",volatile", home / "root")
        (home / "config").write_text(self._config(guest, settled))
        try:
            self.lxc("start", guest, "-o", home / "log")
        except ApiError as error:
            raise ApiError(f"startup for container '{guest.vmid}' failed: {(home / 'log').read_text()}") from error
        pid = self._pids[guest.vmid] = int(self.lxc("info", guest, "-pH"))
        if guest.docker:
            ip("link add docker0 type bridge", "address add 172.17.0.1/16 dev docker0", pid=pid)
        if not settled and (address := self.address(guest)):
            ip(f"neighbour flush to {address.partition('/')[0]}")  # A new clone has the old one's address.
            if guest.net0["ip"] == "dhcp":
                threading.Timer(self.timing.dhcp, self._lease, (guest, pid)).start()
        self.after_start(guest)

    @exclusive
    def stop(self, guest):
        if self._pids.get(guest.vmid):
            with suppress(ApiError):  # It may be gone already.
                self.lxc("stop", guest, "--kill")
            self.lxc("wait", guest, "-s", "STOPPED", "-t", 30)
            del self._pids[guest.vmid]
            with suppress(ApiError):  # The kernel would remove it too, but perhaps not before the next start.
                ip(f"link delete veth{guest.vmid}")
        if os.path.ismount(self.home(guest) / "root"):
            sh("umount", "--lazy", self.home(guest) / "root")
            shutil.rmtree(self.home(guest) / "work/work")

    def shutdown(self, guest, timeout):
        with suppress(ApiError):
            self.lxc("stop", guest, "--nokill", "-t", timeout)

    @exclusive
    def configure(self, guest):
        if self.pid(guest):
            for key, value in _limits(guest).items():
                self.lxc("cgroup", guest, key, value)

    def pid(self, guest):
        pid = self._pids.get(guest.vmid)
        return pid if pid and Path(f"/proc/{pid}").exists() else None

    def address(self, guest):
        """Each VMID has a reserved lease, so an inventory stays right when a sandbox is made again."""
        wanted = guest.net0.get("ip", "")
        if wanted != "dhcp":
            return wanted if "/" in wanted else None
        return f"{self.subnet}.{guest.vmid // 100 % 250}.{100 + guest.vmid % 100}/16"

    @exclusive
    def interfaces(self, guest):
        pid = self.pid(guest)
        links = json.loads(sh("nsenter", "-t", pid, "-n", "ip", "-json", "address")) if pid else []
        return [
            (link["ifname"], link["address"], [f"{found['local']}/{found['prefixlen']}" for found in link["addr_info"]])
            for link in links
        ]

    def _lease(self, guest, pid):
        with suppress(ApiError):  # It may have been stopped meanwhile.
            ip(f"address add {self.address(guest)} dev {guest.net0['name']}", pid=pid)

    def _config(self, guest, settled):
        values = {"name": guest.name, "home": self.home(guest), "vmid": guest.vmid, "cgroup": self.cgroup}
        config = CONFIG.format(shift=ID_SHIFT, relative=int(not CGROUP_V2), **values)
        if net := guest.net0:
            config += NETWORK.format_map({"bridge": BRIDGE, "vmid": guest.vmid} | net)
            if (settled or net.get("ip") != "dhcp") and (address := self.address(guest)):
                config += f"lxc.net.0.ipv4.address = {address}\n"
        if "nesting=1" in guest.config.get("features", ""):
            config += NESTING
        prefix = "lxc.cgroup2" if CGROUP_V2 else "lxc.cgroup"
        return config + "".join(f"{prefix}.{key} = {value}\n" for key, value in _limits(guest).items())

    def _new_disk(self, guest):
        for part in ("disk/var-tmp", "root", "work"):
            (self.home(guest) / part).mkdir(parents=True, exist_ok=True)
        options = f"size={VAR_TMP_SIZE},mode=1777,uid={ID_SHIFT},gid={ID_SHIFT}"
        sh("mount", "-t", "tmpfs", "tmpfs", "-o", options, self.home(guest) / "disk/var-tmp")
        return self.home(guest) / "disk"

    def _drop_disk(self, guest):
        self.stop(guest)
        sh("umount", "--lazy", self.home(guest) / "disk/var-tmp")
        shutil.rmtree(self.home(guest) / "disk")

    @contextmanager
    def _frozen(self, guest):
        if running := self.pid(guest):
            self.lxc("freeze", guest)
        try:
            yield
        finally:
            if running:
                self.lxc("unfreeze", guest)


def _limits(guest):
    cpus = sorted(os.sched_getaffinity(0))
    first = guest.vmid % len(cpus)  # Neighbours with one core each get different ones.
    chosen = (cpus[first:] + cpus[:first])[: guest.config.get("cores")]
    return {
        "memory.max" if CGROUP_V2 else "memory.limit_in_bytes": guest.config.get("memory", 512) << 20,
        "cpuset.cpus": ",".join(map(str, chosen)),
        "pids.max": 2048,
    }
