"""What the inventory says about one sandbox."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any

from fleet.cluster.hosts import Host, as_vmid
from fleet.cluster.transport import uses_pct
from fleet.errors import InputError

Source = int | str
"""A template's VMID, or the volume of an OS template."""

_VOLUME = r"[\w.-]+:vztmpl/\S+"
_NAME = r"[\w.-]+(/[\w.-]+)*"
_PUBLIC_KEY = r"(ssh|ecdsa|sk)-\S+ AAAA\S+.*"
_ORDINARY_IMAGE = re.compile(r"(debian|ubuntu)(:.+)?|python:([\d.]+-)?slim(-\w+)?")


@dataclass(frozen=True, slots=True)
class SandboxDeclaration:
    entry: Host
    vmid: int
    snapshot: str
    source: Source | None
    images: Mapping[str, Source]
    pct: bool
    pool: str | None
    node: str | None
    storage: str | None
    bridge: str | None
    address: IPv4Interface | None
    gateway: IPv4Address | None
    cores: int | None
    memory_mb: int | None
    disk_gb: int
    key: str | None
    """A public key, or the path of one."""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def listed_host(self) -> str | None:
        return _text(self.entry.vars, "ansible_host")

    def source_for(self, image: str | None) -> Source | None:
        """The template for a task's base image. Raises `InputError` if there is none."""
        if image is None:
            return self.source
        name = _short_name(image)
        for candidate in (name, name.partition(":")[0]):
            if candidate in self.images:
                return self.images[candidate]
        if _ORDINARY_IMAGE.fullmatch(name):
            return self.source
        raise InputError(
            f"No template is set for the base image {image}. Map it in the sandboxes' variables, "
            f'as fleet_images: {{"{name}": TEMPLATE_VMID}}.'
        )

    def public_key(self) -> str:
        if self.key and re.fullmatch(_PUBLIC_KEY, self.key):
            return self.key
        paths = [Path(self.key).expanduser()] if self.key else sorted(Path.home().glob(".ssh/id_*.pub"))
        lines = [line for path in paths if path.is_file() for line in path.read_text(errors="replace").splitlines()]
        if keys := [line for line in lines if re.fullmatch(_PUBLIC_KEY, line)]:
            return "\n".join(keys)
        raise InputError(
            f"{self.name} is made from an OS template, and no public key was found to let fleet in. "
            "Set fleet_ssh_public_key to the path of your key's .pub file."
        )


def declare(entry: Host, private_key: str | None) -> SandboxDeclaration:
    assert entry.vmid is not None

    def matching(name: str, pattern: str, wanted: str) -> str | None:
        value = _text(entry.vars, name)
        if value and not re.fullmatch(pattern, value, re.ASCII):
            raise InputError(f"The {name} of {entry.name} is {value[:60]!r}. Make it {wanted}.")
        return value

    def number(name: str) -> int | None:
        value = matching(name, r"[1-9][0-9]{0,6}", "a whole number above 0")
        return int(value) if value else None

    template = _text(entry.vars, "fleet_template")
    volume = matching("fleet_ostemplate", _VOLUME, "a volume from `pveam list`, such as local:vztmpl/debian-12.tar.zst")
    if template and volume:
        raise InputError(f"{entry.name} has both fleet_template and fleet_ostemplate. Keep one.")
    snapshot = matching(
        "fleet_snapshot", r"(?!current$|vzdump$)[A-Za-z][\w-]{1,39}", "a snapshot name like fleet-clean"
    )
    address = matching("fleet_address", r"[0-9.]+/[0-9]+", "an address with its prefix, such as 192.0.2.5/24")
    gateway = _text(entry.vars, "fleet_gateway")
    try:
        network = IPv4Interface(address) if address else None, IPv4Address(gateway) if gateway else None
    except ValueError as error:
        raise InputError(f"The fleet_address or fleet_gateway of {entry.name} is wrong: {error}. Fix it.") from None
    private_key = _text(entry.vars, "ansible_ssh_private_key_file", "ansible_private_key_file") or private_key
    return SandboxDeclaration(
        entry=entry,
        vmid=entry.vmid,
        snapshot=snapshot or "fleet-clean",
        source=as_vmid(template, f"The fleet_template of {entry.name}") if template else volume,
        images=_images(entry, has_source=bool(template or volume)),
        pct=uses_pct(entry),
        pool=matching("fleet_pool", _NAME, "a pool's name"),
        node=matching("fleet_node", r"[\w.-]+", "a node's name"),
        storage=matching("fleet_storage", _NAME, "a storage's name"),
        bridge=matching("fleet_bridge", _NAME, "a bridge's name"),
        address=network[0],
        gateway=network[1],
        cores=number("fleet_cores"),
        memory_mb=number("fleet_memory_mb"),
        disk_gb=number("fleet_disk_gb") or 8,
        key=_text(entry.vars, "fleet_ssh_public_key") or (private_key and f"{private_key}.pub"),
    )


def _text(variables: Mapping[str, Any], *names: str) -> str | None:
    values = (str(variables[name]).strip() for name in names if variables.get(name) is not None)
    return next(filter(None, values), None)


def _images(entry: Host, has_source: bool) -> dict[str, Source]:
    images = entry.vars.get("fleet_images") or {}
    if not isinstance(images, Mapping):
        raise InputError('fleet_images must map base images to templates, such as {"fedora:41": 9001}.')
    if images and not has_source:
        raise InputError(f"{entry.name} has fleet_images but nothing to return to afterwards. Set its fleet_template.")
    return {
        _short_name(str(image)): source
        if re.fullmatch(_VOLUME, str(source))
        else as_vmid(source, f"The template of {image} in fleet_images")
        for image, source in images.items()
    }


def _short_name(image: str) -> str:
    name = image.strip().partition("@")[0]
    return name.removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
