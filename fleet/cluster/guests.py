"""Reading the cluster's guests: where they are, how they are configured, and their addresses."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

from fleet.cluster.api.credentials import read_credentials
from fleet.cluster.api.errors import ProxmoxError
from fleet.errors import HostLost

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

_INNER_INTERFACE = re.compile(r"lo$|docker|br-|veth|virbr|lxcbr|lxdbr|cni|flannel|cali|podman|tailscale|wg|tun|zt")


@dataclass(frozen=True, slots=True)
class Guest:
    vmid: int
    node: str
    kind: str = "lxc"
    pool: str | None = None
    seemed_running: bool = False
    """Only a hint: Proxmox's sample may be minutes old, or be of an earlier guest with this VMID."""

    @property
    def path(self) -> str:
        return f"nodes/{self.node}/{self.kind}/{self.vmid}"


@dataclass(frozen=True, slots=True)
class ContainerConfig:
    """A container's configuration, read live."""

    digest: str
    hostname: str
    description: str
    tags: frozenset[str]
    lock: str | None
    is_template: bool
    protected: bool
    storage: str
    features: Mapping[str, str]
    networks: Mapping[str, Mapping[str, str]]
    """`net0`, `net1` and so on, in order, each as its options."""

    @property
    def nesting(self) -> bool:
        return self.features.get("nesting", "").lower() in ("1", "on", "yes", "true")

    @property
    def macs(self) -> list[str]:
        return [network["hwaddr"].lower() for network in self.networks.values() if "hwaddr" in network]


class Stopped(HostLost):
    def __init__(self, guest: Guest) -> None:
        start = f"{'qm' if guest.kind == 'qemu' else 'pct'} start {guest.vmid}"
        super().__init__(f"{guest.vmid} is stopped, and fleet never starts an agent. Run `{start}` on {guest.node}.")


def connect(read_tries: int = 2) -> "Proxmox":
    credentials = read_credentials()
    from fleet.cluster.api.client import Proxmox

    return Proxmox(credentials, read_tries)


def list_guests(proxmox: "Proxmox") -> dict[int, Guest]:
    """The guests that the token may see, by VMID."""
    return {
        int(row["vmid"]): Guest(
            int(row["vmid"]), row["node"], row["type"], row.get("pool"), row.get("status") == "running"
        )
        for row in proxmox.get("cluster/resources", type="vm")
    }


def exists(proxmox: "Proxmox", vmid: int) -> bool:
    """This call needs no right, so it tells a missing guest from one that the token may not see."""
    try:
        proxmox.get("cluster/nextid", vmid=vmid)
    except ProxmoxError as error:
        if error.status == 400 and "already exists" in error.reason:
            return True
        raise
    return False


def hidden(proxmox: "Proxmox", what: str) -> str:
    """The message for something that the token may not see."""
    return (
        f"The token {proxmox.credentials.token} may not see {what}. "
        "Grant VM.Audit to both the token and its user; docs/cluster.md has the commands."
    )


def read_config(proxmox: "Proxmox", guest: Guest, snapshot: str | None = None) -> ContainerConfig:
    path = f"{guest.path}/config"
    raw = proxmox.get(path, snapshot=snapshot) if snapshot else proxmox.get(path, current=1)
    names = sorted((key for key in raw if re.fullmatch(r"net\d+", key)), key=lambda key: int(key[3:]))
    return ContainerConfig(
        digest=raw.get("digest", ""),
        hostname=raw.get("hostname", ""),
        description=raw.get("description", ""),
        tags=frozenset(re.findall(r"[^;,\s]+", raw.get("tags", ""))),
        lock=raw.get("lock"),
        is_template=bool(int(raw.get("template", 0))),
        protected=bool(int(raw.get("protection", 0))),
        storage=raw.get("rootfs", "").partition(":")[0],
        features=_options(raw.get("features", "")),
        networks={name: _options(raw[name]) for name in names},
    )


def _options(text: str) -> dict[str, str]:
    return dict(re.findall(r"([^,=]+)=([^,]*)", text))


def is_running(proxmox: "Proxmox", guest: Guest) -> bool:
    return bool(proxmox.get(f"{guest.path}/status/current")["status"] == "running")


def snapshots(proxmox: "Proxmox", guest: Guest) -> dict[str, str]:
    """The name and description of each finished snapshot."""
    finished = (row for row in proxmox.get(f"{guest.path}/snapshot") if not row.get("snapstate"))
    return {row["name"]: row.get("description", "") for row in finished if row["name"] != "current"}


def can_snapshot(proxmox: "Proxmox", guest: Guest) -> bool:
    return bool(int(proxmox.get(f"{guest.path}/feature", feature="snapshot")["hasFeature"]))


def container_address(proxmox: "Proxmox", guest: Guest, config: ContainerConfig) -> str | None:
    """The container's IP address, or None while it waits for DHCP. Raises `Stopped`."""
    static = {name: [net.get("ip", ""), net.get("ip6", "")] for name, net in config.networks.items()}
    try:
        interfaces = proxmox.get(f"{guest.path}/interfaces")
    except ProxmoxError as error:
        if error.status != 501:
            raise
        interfaces = None
    # Null means stopped, or else that the node that was asked is older than 8.3 and did not pass the question on.
    if interfaces is None:
        if not is_running(proxmox, guest):
            raise Stopped(guest)
        if address := _first_usable(text for texts in static.values() for text in texts):
            return address
        raise HostLost(
            f"Proxmox cannot tell the address of {guest.vmid}: that takes version 8.1, or 8.3 for a container on "
            "another node than PROXMOX_HOST. Set its ansible_host."
        )
    by_mac = {str(row.get("hwaddr", "")).lower(): row for row in interfaces}
    for name, network in config.networks.items():
        row = by_mac.get(network.get("hwaddr", "").lower(), {})
        address = _first_usable([*static[name], *_addresses(row), row.get("inet", ""), row.get("inet6", "")])
        # IPv6 configures itself sooner than DHCP answers, and is less often routed.
        if address and (":" not in address or network.get("ip") != "dhcp"):
            return address
    return None


def vm_address(proxmox: "Proxmox", guest: Guest) -> str | None:
    """The address that the VM's guest agent reports, leaving out bridges and tunnels inside the guest."""
    try:
        interfaces = proxmox.get(f"{guest.path}/agent/network-get-interfaces")["result"]
    except ProxmoxError as error:
        if "guest agent" in error.reason:
            advice = "Enable and start qemu-guest-agent there, or set its ansible_host."
            raise HostLost(f"VM {guest.vmid} cannot tell its address: {error.reason}. {advice}") from None
        if "not running" in error.reason:
            raise Stopped(guest) from None
        raise
    outer = (row for row in interfaces if not _INNER_INTERFACE.match(str(row.get("name"))))
    return _first_usable(text for row in outer for text in _addresses(row))


def _addresses(interface: Mapping[str, Any]) -> list[str]:
    return [str(entry.get("ip-address")) for entry in interface.get("ip-addresses") or ()]


def _first_usable(texts: Iterable[str]) -> str | None:
    """The first usable address, IPv4 before IPv6. The texts come from a guest, so each is validated."""
    usable = []
    for text in texts:
        try:
            address = ip_address(text.partition("/")[0])
        except ValueError:
            continue
        if not (address.is_loopback or address.is_link_local or address.is_unspecified or "%" in text):
            usable.append(address)
    return str(min(usable, key=lambda address: address.version)) if usable else None
