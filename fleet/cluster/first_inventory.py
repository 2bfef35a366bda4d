"""The inventory that `fleet init` writes, from what the cluster holds."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import TYPE_CHECKING, Literal

from fleet.cluster import guests
from fleet.cluster.api.errors import ProxmoxError
from fleet.cluster.guard import why_not_ours
from fleet.cluster.guests import Guest
from fleet.cluster.ranges import HIGHEST
from fleet.cluster.waiting import for_each
from fleet.errors import InputError

if TYPE_CHECKING:
    from fleet.cluster.api.client import Proxmox

Kind = Literal["running", "stopped", "unreachable", "unreadable", "virtual machine", "template", "sandbox"]
_GROUPS = ("all", "ungrouped", "agents", "sandboxes", "localhost")


@dataclass(frozen=True, slots=True)
class ListedGuest:
    vmid: int
    name: str
    node: str
    kind: Kind
    problem: str | None = None
    """Proxmox's reason, if the guest is unreachable (its node did not answer) or unreadable (it gave an error)."""


def list_cluster(proxmox: "Proxmox") -> list[ListedGuest]:
    seen = guests.list_guests(proxmox)
    if not seen:
        raise InputError(guests.hidden(proxmox, "any guest"))
    return for_each(lambda vmid: _describe(proxmox, seen[vmid]), sorted(seen))


def _describe(proxmox: "Proxmox", guest: Guest) -> ListedGuest:
    """Ask the guest's node, since the cluster's list may show no name, or an earlier guest's."""
    name = f"ct{guest.vmid}"
    if guest.kind != "lxc":
        return ListedGuest(guest.vmid, f"vm{guest.vmid}", guest.node, "virtual machine")
    kind: Kind
    try:
        config = guests.read_config(proxmox, guest)
        name = config.hostname if re.fullmatch(r"[A-Za-z][\w.-]*", config.hostname, re.ASCII) else name
        if config.is_template:
            kind = "template"
        elif why_not_ours(guest.vmid, config) is None:
            kind = "sandbox"
        else:
            kind = "running" if guests.is_running(proxmox, guest) else "stopped"
    except ProxmoxError as error:
        return ListedGuest(
            guest.vmid, name, guest.node, "unreachable" if error.unanswered else "unreadable", str(error)
        )
    return ListedGuest(guest.vmid, name, guest.node, kind)


def free_vmids(proxmox: "Proxmox", listed: Sequence[ListedGuest]) -> list[int]:
    """Two free VMIDs to suggest for sandboxes: the first ones above the lowest running container."""
    taken = {one.vmid for one in listed}
    first = min((one.vmid for one in listed if one.kind == "running"), default=200)
    candidates = islice((vmid for vmid in count(first) if vmid not in taken), 20)
    return list(islice((vmid for vmid in candidates if vmid <= HIGHEST and not guests.exists(proxmox, vmid)), 2))


def compose(listed: Sequence[ListedGuest], agents: Collection[int], free: Sequence[int], endpoint: str | None) -> str:
    """`agents` are the VMIDs to list; every other guest that could be one is there as a comment."""
    uses = Counter([*_GROUPS, *(one.name for one in listed)])

    def line(one: ListedGuest, active: bool) -> str:
        name = one.name if uses[one.name] == 1 else f"{one.name}-{one.vmid}"
        key = json.dumps(name) if re.fullmatch("(?i)y|n|yes|no|on|off|true|false|null", name) else name
        return f"    {'' if active else '# '}{key}: {{vmid: {one.vmid}}}  # {one.kind}, on {one.node}"

    hosts = [line(one, one.vmid in agents) for one in listed if one.kind not in ("template", "sandbox")]
    sandboxes = [line(one, True) for one in listed if one.kind == "sandbox"]
    suggested = [f"    # sandbox-{vmid}: {{vmid: {vmid}}}  # free" for vmid in free]
    templates = [one for one in listed if one.kind == "template"]
    sources = [f"    {'# ' * (len(templates) > 1)}fleet_template: {one.vmid}  # {one.name}" for one in templates]
    address = f"fleet_endpoint: {json.dumps(endpoint)}" if endpoint else "# fleet_endpoint: http://litellm.example:4000"
    lines = [
        "# An ordinary Ansible inventory. Proxmox supplies each host's address. Check it with `fleet doctor`.",
        "all:",
        "  vars:",
        "    ansible_user: root",
        f"    {address}  # As the agents reach it. Its key is FLEET_API_KEY.",
        "    # fleet_model: qwen3-8b  # For every agent that names none of its own.",
        "    # fleet_transport: pct  # For containers without sshd: SSH to the node, then pct exec.",
        "",
        "# fleet never starts, stops or changes an agent. Remove what is not one, and give the rest their profiles:",
        "#   planner: {vmid: 200, fleet_model: qwen3-8b, fleet_system_prompt: Answer briefly.}",
        "agents:",
        "  hosts:",
        *hosts,
        "",
        "# Untrusted code runs in these, and fleet wipes them again and again. `fleet sandbox up` makes missing ones.",
        "# With none listed, code runs under bubblewrap on this machine.",
        "sandboxes:",
        "  vars:",
        "    fleet_snapshot: fleet-clean",
        *(sources or ["    # fleet_ostemplate: local:vztmpl/NAME.tar.zst  # From `pveam list local`."]),
        "    # fleet_pool: fleet  # The pool on which the token has its rights.",
        "  hosts:",
        *(sandboxes or suggested),
    ]
    return "\n".join(lines) + "\n"
