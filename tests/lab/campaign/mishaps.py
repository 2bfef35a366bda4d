"""What a round may do to a run. Each mishap says whether it landed: whether it hit something that was at work."""

import os
import signal
import time
from contextlib import suppress
from functools import partial

from tests.lab.campaign.processes import children, runners
from tests.lab.campaign.stage import SANDBOXES, work_folders
from tests.support.endpoint import Say


def once(command, look):
    """What `look` finds first, unless the command ends before that."""
    while not command.ended.is_set():
        if found := look():
            return found
        command.ended.wait(0.02)
    return None


def signal_controller(number, stage, command, dice):
    # While Python itself is starting, no program can answer a signal.
    if not once(command, lambda: children(command.process.pid, "ansible-playbook") or command.lines):
        return False
    command.signal, command.signalled_at = number, time.time()
    if number == signal.SIGINT:  # A terminal sends it to the whole group.
        with suppress(ProcessLookupError):
            os.killpg(command.process.pid, number)
    else:
        command.process.send_signal(number)
    command.ended.wait(60)
    return command.code != 0


def kill_ansible(whole, stage, command, dice):
    def victims():
        playbooks = children(command.process.pid, "ansible-playbook")
        return playbooks if whole else [pid for playbook in playbooks for pid in children(playbook, "ansible-playbook")]

    with suppress(ProcessLookupError):
        if found := once(command, victims):
            os.kill(dice.choice(found), signal.SIGKILL)
            return True
    return False


def _busy(stage, command, dice, sign=work_folders):
    """A container in which the run is at work."""
    vmids = [*stage.kind.vmids, *(SANDBOXES if stage.kind.sandboxes else ())]
    found = once(command, lambda: [vmid for vmid in vmids if sign(vmid)])
    return found and dice.choice(found)


def kill_runner(stage, command, dice):
    while vmid := _busy(stage, command, dice, runners):
        for pid in runners(vmid):
            if stage.lab.run(vmid, f"kill -9 {pid}", check=False).returncode == 0:
                return True
    return False


def hit_container(harm, undo, seconds, stage, command, dice):
    """With `seconds`, it is undone after a while in that range; else only once the run has given up."""
    if not (vmid := _busy(stage, command, dice)):
        return False
    stage.lab.call(harm, vmid)
    landed = not command.ended.is_set()
    if seconds:
        command.ended.wait(dice.uniform(*seconds))
        stage.lab.call(undo, vmid)
    return landed


def fill_controller(stage, command, dice):
    stage.fill_disk()
    command.ended.wait(60)
    return command.code != 0


def spoil_replies(fault, stage, command, dice):
    """For a request or two, which a retry may cure, or for good. Silence costs a time-out each, so it passes."""
    most, spoiled = dice.choice((1, 2) if fault == "silence" else (1, 3, 10_000)), []
    say = Say(fault=fault, retry_after=dice.choice(("0", "0.3")))

    def spoil(request):
        if len(spoiled) >= most:
            return None
        spoiled.append(request)
        return say

    stage.trouble.append(spoil)
    return bool(once(command, lambda: spoiled) or spoiled)


def _proxmox_meets(stage, command, since, is_met):
    command.ended.wait(120)
    return any(map(is_met, stage.lab.requests()[since:]))


def lock_sandbox(stage, command, dice):
    vmid, seconds = dice.choice(SANDBOXES), dice.uniform(3, 10)
    since = len(stage.lab.requests())
    stage.lab.lock(vmid, "backup", seconds=seconds)
    command.ended.wait(seconds)
    return any(request.vmid == vmid for request in stage.lab.requests()[since:])


def fail_task(stage, command, dice):
    operation = dice.choice(("rollback", "start"))
    stage.lab.inject("fail_task", operation, times=dice.choice((1, 1, None)), message="storage is full")
    return _proxmox_meets(stage, command, len(stage.lab.requests()), lambda r: r.operation == operation)


def time_out(stage, command, dice):
    since = len(stage.lab.requests())
    operation, times = dice.choice(("rollback", "start", "*")), dice.choice((1, 2, None))
    # Reading a task's state is retried for a minute, which a round has no time for.
    times = times or (4 if operation == "*" else None)
    stage.lab.inject("timeout", operation, times=times, seconds=0.3, applied=dice.random() < 0.5)
    return _proxmox_meets(stage, command, since, lambda request: request.status == 596)


PROXMOX = {"Proxmox locks": lock_sandbox, "Proxmox fails a task": fail_task, "Proxmox times out": time_out}
ENDPOINT = {
    f"endpoint: {fault}": partial(spoil_replies, fault)
    for fault in ("429", "500", "garbage", "cut", "silence", "echo-key")
}
SIGNALS = {
    "controller: kill -9": partial(signal_controller, signal.SIGKILL),
    "controller: Ctrl-C": partial(signal_controller, signal.SIGINT),
    "controller: SIGTERM": partial(signal_controller, signal.SIGTERM),
}
CONTAINERS = {
    "runner killed": kill_runner,
    "container restarted": partial(hit_container, "kill", "restart", (0, 1)),
    "container killed": partial(hit_container, "kill", None, None),
    "network cut briefly": partial(hit_container, "cut_network", "restore_network", (0.5, 3)),
    "network cut": partial(hit_container, "cut_network", None, None),
    "host's disk full": partial(hit_container, "fill_disk", None, None),
}
MISHAPS = {
    **SIGNALS,
    "Ansible killed": partial(kill_ansible, True),
    "Ansible worker killed": partial(kill_ansible, False),
    **CONTAINERS,
    "controller's disk full": fill_controller,
    **ENDPOINT,
    **PROXMOX,
}
