"""`fleet init`: write a first inventory from the cluster."""

from pathlib import Path
from typing import Annotated

import typer

from fleet.cli.output import InventoryPath, Json, Verbose, console, plain, print_json, say


def command(
    inventory: InventoryPath = None,
    vmids: Annotated[
        str | None, typer.Option(metavar="RANGE", help="The agents. Default: every running container.")
    ] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="The endpoint, as the agents reach it.")] = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """List the cluster's guests and write a commented inventory. An existing one is never replaced.

    Needs PROXMOX_HOST, PROXMOX_USER, PROXMOX_TOKEN_ID and PROXMOX_TOKEN_SECRET. If the cluster's certificate is
    self-signed, its fingerprint is shown for you to pin.

    \b
    Examples:
      fleet init
      fleet init --vmids 200-204 --endpoint http://litellm.example:4000
    """
    import os
    from dataclasses import asdict

    from rich.table import Table

    from fleet.cluster import first_inventory, guests
    from fleet.cluster.ranges import format_vmids, parse_vmids
    from fleet.errors import InputError
    from fleet.wire.endpoint import parse_endpoint

    path = Path(inventory or os.environ.get("FLEET_INVENTORY") or "inventory/hosts.yml").expanduser()
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and fleet never writes over an inventory. Name a new file with -i.")
    if path.suffix not in (".yml", ".yaml"):
        raise InputError(f"The inventory is written as YAML, so {path} must end in .yml.")
    url = parse_endpoint(endpoint).url if endpoint else None
    wanted = None if vmids is None else parse_vmids(vmids)

    proxmox = guests.connect()
    listed = first_inventory.list_cluster(proxmox)
    if unusable := set(wanted or ()) - {one.vmid for one in listed if one.kind not in ("template", "sandbox")}:
        raise InputError(
            f"{format_vmids(unusable)}: missing, hidden from the token, or a template or sandbox. Check --vmids."
        )
    agents = wanted or [one.vmid for one in listed if one.kind == "running"]
    text = first_inventory.compose(listed, agents, first_inventory.free_vmids(proxmox, listed), url)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)

    if json:
        print_json({"inventory": str(path), "agents": list(agents), "guests": [asdict(one) for one in listed]})
        return
    table = Table("VMID", "Name", "Node", "State", "Agent", box=None, pad_edge=False)
    for one in listed:
        table.add_row(*map(plain, (one.vmid, one.name, one.node, one.kind, "yes" if one.vmid in agents else "")))
    console().print(table)
    for guest in listed:
        if guest.problem:
            say(f"{guest.vmid}: {guest.problem}")
    say(f"Wrote {path}. Give each agent its fleet_model there, then run `fleet doctor`.")
