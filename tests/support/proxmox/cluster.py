"""The cluster's state, and the calls with which a test declares and disturbs it."""

import threading
import time
from contextlib import contextmanager

from tests.support.proxmox.access import ALL_PRIVILEGES
from tests.support.proxmox.faults import REQUEST_FAULTS, TASK_FAULTS, Fault, Faults
from tests.support.proxmox.memory import Memory
from tests.support.proxmox.model import ApiError, Guest, Snapshot, Storage, Timing, tag_list, with_mac
from tests.support.proxmox.routes import ROUTES

OSTEMPLATE = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"
SAMPLE_LIFETIME_S = 300


class Cluster:
    user = "fleet@pve"
    token_id = "bench"
    authid = f"{user}!{token_id}"

    def __init__(self, backend=None, timing=None):
        self.timing = timing or Timing()
        self.backend = backend or Memory(self.timing)
        self.version = (9, 1)
        self.nodes = {"pve": True}  # Name -> online.
        self.storages = {
            "local": Storage("dir"),
            "local-lvm": Storage("lvmthin"),
            "local-zfs": Storage("zfspool"),
            "ceph": Storage("rbd", shared=True),
        }
        self.ostemplates = {OSTEMPLATE}
        self.pools = {"fleet"}
        self.zones = {}  # An SDN VNet -> its zone.
        self.acl = {"/": ALL_PRIVILEGES}
        self.guests = {}
        self.samples = {}
        self.tasks = {}
        self.slow_mounts = []  # A VMID for each time that multi-mount protection delayed a start or a clone.
        self.faults = Faults()
        self.closing = threading.Event()

    def add_container(
        self,
        vmid,
        name=None,
        *,
        node="pve",
        running=True,
        ip="dhcp",
        storage="local-lvm",
        snapshots=(),
        public_keys="",
        copy_of=None,
        pool=None,
        ha=False,
        docker=True,
        **options,
    ):
        """Declare a container that has been there for a while. `options` go into its configuration.

        `snapshots` are names, or a map of names to descriptions. They are taken before it starts.
        """
        config = {
            "arch": "amd64",
            "features": "nesting=1",
            "hostname": name or f"ct{vmid}",
            "memory": 512,
            "net0": with_mac(f"name=eth0,bridge=vmbr0,ip={ip}"),
            "ostype": "debian",
            "rootfs": f"{storage}:{'base' if options.get('template') else 'vm'}-{vmid}-disk-0,size=8G",
            "swap": 512,
            "unprivileged": 1,
            **options,
            "tags": tag_list(options.get("tags", "")),
        }
        guest = Guest(vmid, node, {k: v for k, v in config.items() if v not in (None, "")}, pool=pool, ha=ha)
        guest.docker = docker
        self.nodes.setdefault(node, True)
        self.pools.update(filter(None, [pool]))
        if copy_of:
            self.backend.clone(self.guests[copy_of], guest, None)
        else:
            self.backend.create(guest, public_keys)
        self.guests[vmid] = guest
        for snapshot in snapshots:
            self.take_snapshot(guest, snapshot, snapshots[snapshot] if isinstance(snapshots, dict) else "")
        if running:
            self.backend.start(guest, settled=True)
        self.sample(guest)
        return guest

    def add_template(self, vmid, name="template", **options):
        return self.add_container(vmid, name, running=False, template=1, **options)

    def add_vm(self, vmid, name=None, *, guest_agent="running", **options):
        """Declare a QEMU guest, whose agent is "running", "stopped" or "absent"."""
        guest = self.add_container(vmid, name or f"vm{vmid}", **options)
        guest.type, guest.guest_agent = "qemu", guest_agent
        return guest

    def take_snapshot(self, guest, name, description=""):
        self.backend.snapshot(guest, name)
        config = {key: value for key, value in guest.config.items() if key not in ("description", "lock")}
        guest.snapshots[name] = Snapshot(config, description, int(time.time()), self.disk_in_use(guest))
        guest.config["parent"] = name

    def disk_in_use(self, guest):
        """Whether a copy of its disk, made now, would look mounted."""
        return self.storages[guest.storage].ext4 and (guest.disk_in_use or self.backend.pid(guest) is not None)

    def mount(self, guest):
        if guest.disk_in_use:
            self.slow_mounts.append(guest.vmid)
            self.closing.wait(self.timing.mount_protection)
            guest.disk_in_use = False

    def running(self, vmid):
        return self.backend.pid(self.guests[vmid]) is not None

    def address(self, vmid):
        return self.backend.address(self.guests[vmid]).partition("/")[0]

    def sample(self, *guests):
        """Do now what the statistics daemon does every ten seconds."""
        for guest in guests or list(self.guests.values()):
            if self.nodes[guest.node]:
                status = "running" if self.backend.pid(guest) else "stopped"
                values = {"status": status, "name": guest.name, "template": int(guest.template)}
                usage = {"maxmem": guest.config.get("memory", 512) << 20, "maxcpu": guest.config.get("cores", 2)}
                self.samples[guest.vmid] = (time.monotonic() + SAMPLE_LIFETIME_S, values | usage)

    def inject(self, kind, operation="*", **details):
        """Make coming requests or tasks go wrong; `Fault` lists the details."""
        if kind not in REQUEST_FAULTS + TASK_FAULTS:
            raise ValueError(f"Unknown fault {kind!r}; choose from {REQUEST_FAULTS + TASK_FAULTS}")
        if operation not in (names := ["*", *(route.name for route in ROUTES)]):
            raise ValueError(f"Unknown operation {operation!r}; choose from {names}")
        self.faults.add(Fault(kind, operation, **details))

    def clear_faults(self):
        self.faults.clear()

    def lock(self, vmid, name="backup", seconds=None):
        self.guests[vmid].config["lock"] = name
        if seconds is not None:
            self._after(seconds, lambda: self.unlock(vmid))

    def unlock(self, vmid):
        if guest := self.guests.get(vmid):
            guest.config.pop("lock", None)

    def hold_config_file(self, vmid, seconds):
        """Act as an overlapping operation: others wait, then fail with "can't lock file"."""
        held = self.guests[vmid].config_file
        held.acquire()
        self._after(seconds, held.release)

    def set_offline(self, node="pve", offline=True):
        self.nodes[node] = not offline

    def wait_for_tasks(self):
        while busy := [task for task in list(self.tasks.values()) if task.exitstatus is None]:
            busy[0].thread.join()

    def find(self, node, vmid, type="lxc"):
        guest = self.guests.get(vmid)
        if guest is None or (guest.node, guest.type) != (node, type):
            folder = "lxc" if type == "lxc" else "qemu-server"
            raise ApiError(f"Configuration file 'nodes/{node}/{folder}/{vmid}.conf' does not exist")
        return guest

    @contextmanager
    def editing(self, guest):
        if not guest.config_file.acquire(timeout=self.timing.lock_wait):
            raise ApiError(f"can't lock file '/run/lock/lxc/pve-config-{guest.vmid}.lock' - got timeout")
        try:
            yield
        finally:
            guest.config_file.release()

    def _after(self, seconds, action):
        threading.Thread(target=lambda: (self.closing.wait(seconds), action()), daemon=True).start()
