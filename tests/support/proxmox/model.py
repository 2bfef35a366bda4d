"""What the stand-in's cluster is made of."""

import hashlib
import re
import secrets
import threading
from dataclasses import dataclass, field


class ApiError(Exception):
    """An HTTP error when a handler raises it, and the exit status when a task does."""

    def __init__(self, reason, status=500, errors=None):
        super().__init__(reason)
        self.reason, self.status, self.errors = reason, status, errors


def bad_parameters(errors):
    return ApiError("Parameter verification failed.", 400, errors)


@dataclass
class Timing:
    """Seconds. The defaults keep unit tests quick; the comments give Proxmox's own values."""

    task: float = 0.03  # The least that a task takes, so that a client which does not wait is caught.
    dhcp: float = 0.05
    sample: float = 10  # 10
    lock_wait: float = 0.3  # 10
    refusal: float = 0  # 3
    mount_protection: float = 0  # 45: what ext4 waits before it mounts a disk that looks in use.


# What each kind of storage can make a linked clone of.
LINKS_FROM = {
    "zfspool": {"template"},
    "lvmthin": {"template", "snapshot"},
    "rbd": {"template", "snapshot"},
    "btrfs": {"template", "snapshot", "container"},
}


@dataclass(frozen=True)
class Storage:
    kind: str
    shared: bool = False

    @property
    def copy_on_write(self):
        """Whether it can hold snapshots and linked clones."""
        return self.kind in LINKS_FROM

    @property
    def ext4(self):
        """Whether its disks are ext4, which Proxmox formats with multi-mount protection."""
        return self.kind != "zfspool"


@dataclass
class Snapshot:
    config: dict
    description: str
    time: int
    disk_in_use: bool


@dataclass
class Guest:
    vmid: int
    node: str
    config: dict
    type: str = "lxc"
    pool: str | None = None
    ha: bool = False
    docker: bool = False
    guest_agent: str = "running"  # QEMU only: "running", "stopped" or "absent".
    origin: int | None = None  # The template that a linked clone depends on.
    disk_in_use: bool = False  # Its disk is a copy of a mounted one, and has not been mounted since.
    snapshots: dict = field(default_factory=dict)
    config_file: threading.Lock = field(default_factory=threading.Lock)

    @property
    def name(self):
        return self.config.get("hostname", f"CT{self.vmid}")

    @property
    def tags(self):
        return split_list(self.config.get("tags", ""))

    @property
    def template(self):
        return bool(self.config.get("template"))

    @property
    def net0(self):
        return properties(self.config.get("net0", ""))

    @property
    def volume(self):
        return self.config["rootfs"].split(",")[0]

    @property
    def storage(self):
        return self.volume.split(":")[0]

    @property
    def bind_mounts(self):
        return [key for key, value in self.config.items() if re.fullmatch(r"mp\d+", key) and value.startswith("/")]

    @property
    def digest(self):
        return hashlib.sha1(repr((sorted(self.config.items()), list(self.snapshots))).encode()).hexdigest()

    def check_unlocked(self):
        if lock := self.config.get("lock"):
            raise ApiError(f"CT is locked ({lock})")


def split_list(text):
    return [item for item in re.split(r"[;,\s]+", text) if item]


def tag_list(text):
    """Proxmox lowers, sorts and deduplicates tags."""
    return ";".join(sorted(set(split_list(text.lower()))))


def properties(text):
    return dict(part.partition("=")[::2] for part in text.split(",") if part)


def with_mac(net, *, renew=False):
    """A `netN` value as Proxmox stores it: with a MAC in upper case, the name first and the rest sorted."""
    values = properties(net) | {"type": "veth"}
    if renew or "hwaddr" not in values:
        values["hwaddr"] = "BC:24:11:" + secrets.token_bytes(3).hex(":").upper()
    return ",".join(f"{key}={values[key]}" for key in sorted(values, key=lambda key: (key != "name", key)))
