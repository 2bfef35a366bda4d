"""`fleet doctor`: check the whole setup, and name the remedy for each fault."""

from typing import Annotated

import typer

from fleet.cli.output import InventoryPath, Json, PrivateKey, User, Verbose, console, plain, print_json

_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red"}


def command(
    vmids: Annotated[str | None, typer.Option(metavar="RANGE", help="Agents by VMID, such as 200-204.")] = None,
    hosts: Annotated[str | None, typer.Option(metavar="PATTERN", help="Agents by Ansible pattern.")] = None,
    local: Annotated[int | None, typer.Option(metavar="N", min=1, max=128, help="Agents on this machine.")] = None,
    sandboxes: Annotated[str | None, typer.Option(metavar="RANGE", help="Default: the inventory's.")] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="As the agents reach it.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Overrides the inventory's.")] = None,
    inventory: InventoryPath = None,
    user: User = None,
    private_key: PrivateKey = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Check Proxmox, the token's rights, each host, the endpoint as it sees it, the models and the sandboxes.

    No container is changed and no model is called. Exits 1 if a check fails.

    \b
    Examples:
      fleet doctor
      fleet doctor --vmids 200-204 --endpoint http://litellm.example:4000
    """
    from fleet.doctor.run import Doctor
    from fleet.engine.arguments import selection_from
    from fleet.hosts.ansible import Ansible, default_inventory

    selection = selection_from(vmids=vmids, hosts=hosts, local=local, sandboxes=sandboxes, private_key=private_key)
    with Ansible(default_inventory(inventory), hosts, user, private_key) as ansible:
        diagnoses = Doctor(selection, endpoint, model).run(ansible)
    failed = sum(diagnosis.status == "failed" for diagnosis in diagnoses)
    if json:
        print_json({"ok": not failed, "checks": [diagnosis.model_dump() for diagnosis in diagnoses]})
    else:
        from itertools import groupby

        from rich.text import Text

        out = console()
        for subject, own in groupby(diagnoses, key=lambda diagnosis: diagnosis.subject):
            out.print(Text(plain(subject), "bold"))
            for diagnosis in own:
                # Not wrapped, so that a command in a remedy can be copied whole.
                status = (f"  {diagnosis.status:7}", _STYLES[diagnosis.status])
                out.print(Text.assemble(status, f"{diagnosis.check:13}{plain(diagnosis.detail)}"), soft_wrap=True)
        out.print(f"\n{failed} of {len(diagnoses)} checks failed." if failed else "\nNo check failed.")
    if failed:
        raise typer.Exit(1)
