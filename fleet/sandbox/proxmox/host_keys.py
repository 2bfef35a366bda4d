"""Sandboxes' SSH host keys, kept apart from the user's and filed by cluster and VMID, not by address."""

from pathlib import Path
from urllib.parse import quote

from fleet.cluster.api.credentials import Credentials
from fleet.files import state_dir


def known_hosts(cluster: Credentials, vmid: int) -> Path:
    folder = state_dir() / "known_hosts"
    folder.mkdir(exist_ok=True)
    return folder / f"{quote(cluster.host, safe='').replace('%', '_')}-{cluster.port}-{vmid}"


def ssh_options(cluster: Credentials, vmid: int) -> tuple[str, ...]:
    path = str(known_hosts(cluster, vmid)).replace("%", "%%")
    return (
        f'UserKnownHostsFile="{path}"',
        f"HostKeyAlias=fleet-sandbox-{vmid}",
        "StrictHostKeyChecking=accept-new",  # A container that was just made has a key that nobody knows.
        "CheckHostIP=no",
        "UpdateHostKeys=no",
        # Untrusted code is root there, and could use whatever the user's own configuration forwards.
        "ForwardAgent=no",
        "ForwardX11=no",
        "ClearAllForwardings=yes",
    )
