"""Checking sandboxes without leasing, starting or resetting them."""

from fleet.doctor.findings import Notebook
from fleet.doctor.rights import check_rights
from fleet.errors import FleetError, InputError
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Target
from fleet.sandbox.bubblewrap.machine import local_machines
from fleet.sandbox.proxmox.acquire import Request, target_of
from fleet.sandbox.proxmox.declaration import Declaration
from fleet.sandbox.proxmox.login import Login
from fleet.sandbox.proxmox.manage import status_of


def check_in_proxmox(notes: Notebook, asked: Request, one: Declaration) -> Target | None:
    """Returns the way in, if it is there to be logged in to."""
    status = status_of(asked, one)
    if status.problem:
        notes.add("sandbox", "failed", status.problem)
        return None
    if status.state == "missing":
        notes.add("sandbox", "note", f"missing; a run, or `fleet sandbox up`, makes it from {one.source}")
    elif status.leased_to:
        notes.add("sandbox", "note", f"in use by {status.leased_to}, so its login was not tried")
    else:
        notes.add(
            "sandbox", "ok", f"{status.state}, {status.origin}, reset by {'rollback' if status.snapshot else 'cloning'}"
        )
    notes.passes("rights", lambda: check_rights(asked, one))
    if status.state != "running" or status.leased_to:
        return None
    return target_of(one, asked.seen[one.vmid], asked.seen, asked.guard.proxmox.credentials)


def check_inside(notes: Notebook, asked: Request, one: Declaration, link: AnsibleConnection) -> None:
    def log_in() -> str:
        Login(asked.guard.proxmox, one, link).wait(asked.seen[one.vmid], patience=0)
        return "answers as root"

    def interpreters() -> str:
        found = link.run("for name in python3 bash pwsh; do command -v $name > /dev/null && echo $name; done").stdout
        if b"python3" not in found:
            raise InputError("It has no python3, which fleet needs there. Install it in the template.")
        return ", ".join(found.decode(errors="replace").split()[:3])

    if notes.passes("login", log_in):
        notes.passes("interpreters", interpreters)


def check_bubblewrap(notes: Notebook) -> None:
    try:
        local_machines(0)
    except FleetError as error:
        notes.add("sandbox", "note", f"Code checks, tasks and command agents cannot run. {error}")
    else:
        notes.add("sandbox", "ok", "none is declared, so untrusted work runs under bubblewrap here")
