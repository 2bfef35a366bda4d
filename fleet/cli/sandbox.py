"""`fleet sandbox`: make, reset, show and remove the containers in which untrusted work runs."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleet.cli.output import InventoryPath, Json, PrivateKey, User, Verbose, console, plain, print_json, say

if TYPE_CHECKING:
    from fleet.hosts.ansible import Ansible
    from fleet.sandbox.proxmox.manage import SandboxResult

_HELP = """Manage the Proxmox containers in which untrusted work runs.

\b
Examples:
  fleet sandbox up
  fleet sandbox status
  fleet sandbox down --vmids 205-206
"""

command = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)

Vmids = Annotated[
    str | None, typer.Option(metavar="RANGE", help="Such as 205-206. Default: the inventory's sandboxes.")
]


@command.command()
def up(
    vmids: Vmids = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Turn existing containers into sandboxes. Asks first.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Adopt without asking.")] = False,
    inventory: InventoryPath = None,
    user: User = None,
    private_key: PrivateKey = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Make the missing sandboxes, start them all, and see that fleet can log in.

    \b
    Examples:
      fleet sandbox up
      fleet sandbox up --adopt --vmids 205
    """
    with _session(vmids, inventory, user, private_key) as (chosen, ansible):
        from fleet.sandbox.proxmox import manage

        agree = (lambda names: yes or _ask(names)) if adopt else None
        outcomes = manage.with_machines(manage.bring_up, chosen, ansible, _text(private_key), say, agree)
    _show(outcomes, json)


@command.command()
def reset(
    vmids: Vmids = None,
    inventory: InventoryPath = None,
    user: User = None,
    private_key: PrivateKey = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Return sandboxes to their clean state, and check that it worked.

    \b
    Examples:
      fleet sandbox reset --vmids 205
    """
    with _session(vmids, inventory, user, private_key) as (chosen, ansible):
        from fleet.sandbox.proxmox import manage

        outcomes = manage.with_machines(manage.reset, chosen, ansible, _text(private_key), say)
    _show(outcomes, json)


@command.command()
def status(vmids: Vmids = None, inventory: InventoryPath = None, json: Json = False, verbose: Verbose = False) -> None:
    """Show each sandbox's state and lease. Changes nothing.

    \b
    Examples:
      fleet sandbox status --json
    """
    with _session(vmids, inventory) as (chosen, ansible):
        from fleet.sandbox.proxmox import manage

        rows = manage.statuses(chosen, ansible.inventory())
    if json:
        return print_json({"sandboxes": [row.model_dump() for row in rows]})
    from rich.table import Column, Table

    titles = ("Sandbox", "VMID", "Node", "State", "Origin", "Snapshot", "Leased to")
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for row in rows:
        cells = (row.name, row.vmid, row.node, row.state, row.origin, row.snapshot, row.leased_to)
        table.add_row(*(plain(cell or "-") for cell in cells))
    console().print(table)
    for problem in filter(None, (row.problem for row in rows)):
        print(plain(problem))
    return None


@command.command()
def down(vmids: Vmids = None, inventory: InventoryPath = None, json: Json = False, verbose: Verbose = False) -> None:
    """Destroy the sandboxes that fleet made, and stop those that it adopted.

    \b
    Examples:
      fleet sandbox down --vmids 205-206
    """
    with _session(vmids, inventory) as (chosen, ansible):
        from fleet.sandbox.proxmox import manage

        outcomes = manage.take_down(chosen, ansible.inventory())
    _show(outcomes, json)


@contextmanager
def _session(
    vmids: str | None, inventory: Path | None, user: str | None = None, private_key: Path | None = None
) -> Iterator[tuple[tuple[int, ...], "Ansible"]]:
    from fleet.cluster.ranges import parse_vmids
    from fleet.hosts.ansible import Ansible, default_inventory

    chosen = () if vmids is None else parse_vmids(vmids)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that leases are released, as after Ctrl-C.
    with Ansible(default_inventory(inventory), user=user, private_key=private_key) as ansible:
        yield chosen, ansible


def _text(path: Path | None) -> str | None:
    return str(path) if path else None


def _ask(names: Sequence[str]) -> bool:
    say(
        f"fleet will shut down {', '.join(names)}, take a snapshot, run untrusted code there, and roll back "
        "again and again. That code can read whatever is there now, and all later changes will be lost."
    )
    say("Adopt? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _show(outcomes: Sequence["SandboxResult"], json: bool) -> None:
    if json:
        print_json({"sandboxes": [outcome.model_dump() for outcome in outcomes]})
    else:
        for outcome in outcomes:
            print(plain(f"{outcome.name} ({outcome.vmid}): {outcome.problem or outcome.done}"))
    if any(outcome.problem for outcome in outcomes):
        raise typer.Exit(3)
