"""Whether a sandbox has the `nesting` feature. Without it, AppArmor forbids the mounts that confine code and tasks."""

from fleet.cluster import guests
from fleet.cluster.guests import ContainerConfig
from fleet.errors import InputError
from fleet.sandbox.proxmox.acquire import SandboxRequest
from fleet.sandbox.proxmox.creation import find_template
from fleet.sandbox.proxmox.declaration import SandboxDeclaration
from fleet.sandbox.proxmox.state import find_state

_WHY = "so AppArmor will refuse the mounts that confine code and tasks"


def check_nesting(wanted: SandboxRequest, declared: SandboxDeclaration) -> str:
    """Look at each configuration that a reset can bring back: the templates', and the clean snapshot's."""
    proxmox, vmid = wanted.guard.proxmox, declared.vmid
    state = find_state(wanted.guard, wanted.seen, declared)
    make_again = f"`fleet sandbox down --vmids {vmid}`, so that it is made again"
    if state is None or state.made:
        # A container from an OS template needs no check: fleet turns nesting on when it makes one.
        templates = [source for source in (declared.source, *declared.images.values()) if isinstance(source, int)]
        for template in dict.fromkeys(templates):
            config = guests.read_config(proxmox, find_template(wanted.guard, template))
            if not config.nesting:
                then = f", then {make_again}" if state else ""
                raise InputError(f"Template {template} lacks nesting, {_WHY}. Run {_enable(template, config)}{then}.")
    if state and state.snapshot:
        config = guests.read_config(proxmox, state.guest, state.snapshot)
        if not config.nesting:
            adopt_again = (
                f"`fleet sandbox reset --vmids {vmid}`, then {_enable(vmid, config)} and "
                f"`pct delsnapshot {vmid} {state.snapshot}`, then `fleet sandbox up --adopt --vmids {vmid}`"
            )
            remedy = make_again if state.made else adopt_again
            raise InputError(f"Its snapshot {state.snapshot} lacks nesting, {_WHY}. Run {remedy}.")
    return "nesting is on"


def _enable(vmid: int, config: ContainerConfig) -> str:
    """The command replaces all of a container's features, so it repeats the others."""
    features = ",".join(f"{name}={value}" for name, value in {**config.features, "nesting": "1"}.items())
    return f"`pct set {vmid} --features '{features}'` on its node"
