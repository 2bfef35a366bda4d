"""Checking sandboxes without leasing, starting or resetting them."""

from fleet.doctor.checklist import Checklist
from fleet.doctor.nesting import check_nesting
from fleet.doctor.rights import check_rights
from fleet.errors import FleetError, InputError
from fleet.hosts.ansible_connection import AnsibleConnection
from fleet.hosts.inventory import Target
from fleet.sandbox.bubblewrap.machine import local_machines
from fleet.sandbox.proxmox.acquire import SandboxRequest, target_of
from fleet.sandbox.proxmox.declaration import SandboxDeclaration
from fleet.sandbox.proxmox.login import Login
from fleet.sandbox.proxmox.manage import status_of


def check_in_proxmox(checklist: Checklist, wanted: SandboxRequest, sandbox: SandboxDeclaration) -> Target | None:
    """Returns the target to log in to, if the sandbox is running and not in use."""
    status = status_of(wanted, sandbox)
    if status.problem:
        checklist.add("sandbox", "failed", status.problem)
        return None
    if status.state == "missing":
        checklist.add("sandbox", "note", f"missing; a run, or `fleet sandbox up`, makes it from {sandbox.source}")
    elif status.leased_to:
        checklist.add("sandbox", "note", f"in use by {status.leased_to}, so its login was not tried")
    else:
        checklist.add(
            "sandbox", "ok", f"{status.state}, {status.origin}, reset by {'rollback' if status.snapshot else 'cloning'}"
        )
    checklist.passes("rights", lambda: check_rights(wanted, sandbox))
    checklist.passes("nesting", lambda: check_nesting(wanted, sandbox))
    if status.state != "running" or status.leased_to:
        return None
    return target_of(sandbox, wanted.seen[sandbox.vmid], wanted.seen, wanted.guard.proxmox.credentials)


def check_inside(
    checklist: Checklist, wanted: SandboxRequest, sandbox: SandboxDeclaration, connection: AnsibleConnection
) -> None:
    def log_in() -> str:
        Login(wanted.guard.proxmox, sandbox, connection).wait(wanted.seen[sandbox.vmid], wait_s=0)
        return "answers as root"

    def interpreters() -> str:
        command = "for name in python3 bash pwsh; do command -v $name > /dev/null && echo $name; done"
        found = connection.run(command).stdout
        if b"python3" not in found:
            raise InputError("It has no python3, which fleet needs there. Install it in the template.")
        return ", ".join(found.decode(errors="replace").split()[:3])

    if checklist.passes("login", log_in):
        checklist.passes("interpreters", interpreters)


def check_bubblewrap(checklist: Checklist) -> None:
    try:
        local_machines(0)
    except FleetError as error:
        checklist.add("sandbox", "note", f"Code checks, tasks and command agents cannot run. {error}")
    else:
        checklist.add("sandbox", "ok", "none is declared, so untrusted work runs under bubblewrap here")
