"""The part of a lab that runs in its namespaces: build the cluster, run the command, and exit with its status."""

import os
import random
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import yaml

from fleet.cluster.notes import TAKEN_STOPPED
from tests.lab import machine
from tests.lab.containers import Containers
from tests.lab.launch import STOP_SIGNALS, parse
from tests.lab.mishaps import Mishaps
from tests.lab.system import new_ssh_key
from tests.support.proxmox import StandIn, Timing
from tests.support.proxmox.client import until
from tests.support.proxmox.cluster import OSTEMPLATE

TEMPLATE, SANDBOXES, SNAPSHOT = 9000, {205: "sandbox-a", 206: "sandbox-b"}, "fleet-clean"
TIMING = Timing(task=0, dhcp=0.1, sample=10, lock_wait=10, refusal=3, mount_protection=2)


def agent_vmids(count):
    return [*range(200, 205), *range(207, 202 + count)][:count]


def answers(address):
    with suppress(OSError), socket.create_connection((address, 22), timeout=5) as connection:
        return connection.recv(4) == b"SSH-"
    return False


def populate(pve, options, public_key):
    def add_agent(vmid):
        return pve.add_container(vmid, f"agent-{vmid}", public_keys=public_key, docker=vmid == 200)

    def add_sandbox(vmid):
        ready = {"tags": "fleet-sandbox;fleet-made", "snapshots": {SNAPSHOT: TAKEN_STOPPED}, "pool": "fleet"}
        return pve.add_container(vmid, SANDBOXES[vmid], copy_of=TEMPLATE, memory=1024, docker=False, **ready)

    pve.add_template(TEMPLATE, public_keys=public_key, memory=1024, docker=False, pool="fleet")
    with ThreadPoolExecutor(4) as pool:
        agents = pool.map(add_agent, agent_vmids(options.agents))
        sandboxes = pool.map(add_sandbox, () if options.no_sandboxes else SANDBOXES)
        guests = [*agents, *sandboxes]
    for guest in guests:
        until(lambda guest=guest: answers(pve.address(guest.vmid)))
    return guests


def inventory(pve, options, key, known_hosts):
    def host(vmid):
        return {"vmid": vmid} | ({"ansible_host": pve.address(vmid)} if vmid in pve.guests else {})

    access = {
        "ansible_user": "root",
        "ansible_ssh_private_key_file": str(key),
        "ansible_ssh_common_args": f"-o UserKnownHostsFile={known_hosts}",
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    return {
        "all": {"vars": access},
        "agents": {"hosts": {f"agent-{vmid}": host(vmid) for vmid in agent_vmids(options.agents)}},
        "sandboxes": {
            "vars": {"fleet_template": TEMPLATE, "fleet_snapshot": SNAPSHOT},
            "hosts": {name: host(vmid) for vmid, name in SANDBOXES.items()},
        },
    }


def outside_environment():
    """The caller's variables, without those that would lead to a real cluster or to the user's own files."""
    private = ("PROXMOX_", "ANSIBLE_", "SSH_AUTH_SOCK", "FLEET_INVENTORY", "XDG_RUNTIME_DIR")
    env = {name: value for name, value in os.environ.items() if not name.startswith(private)}
    env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # Downloaded models stay usable.
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    return env


def build(folder, options):
    """Start everything, and return the command's environment."""
    subnet = f"10.{random.randrange(64, 255)}"  # So that anything keyed by address differs between labs.
    address, node_address = f"{subnet}.0.1", f"{subnet}.0.2"
    env, home = outside_environment(), folder / "home"
    home.mkdir(0o700)
    (home / ".ssh").mkdir(0o700)
    key = home / ".ssh" / ("id_ed25519" if options.no_inventory else "lab_key")
    public_key = new_ssh_key(key)
    machine.prepare_mounts(folder, home, node_address)
    machine.prepare_network(address, node_address)

    containers = Containers(folder, subnet, TIMING)
    pve = StandIn(containers, TIMING, host=node_address, port=8006, folder=folder).__enter__()
    mishaps = Mishaps(pve)
    pve.controls |= {name: getattr(mishaps, name) for name in Mishaps.CONTROLS}
    node_key = machine.start_node(folder, node_address, public_key, containers.path)
    guests = populate(pve, options, public_key)

    known_hosts = home / "known_hosts"
    lines = [f"{pve.address(guest.vmid)} {containers.host_key(guest)}" for guest in guests]
    known_hosts.write_text("".join([f"pve,{node_address} {node_key}", *lines]))
    if not options.no_inventory:
        env["FLEET_INVENTORY"] = str(home / "hosts.yml")
        (home / "hosts.yml").write_text(yaml.safe_dump(inventory(pve, options, key, known_hosts), sort_keys=False))
    return (env | pve.env) | {
        "HOME": str(home),
        "XDG_STATE_HOME": str(home / "state"),
        "LAB_ADDRESS": address,
        "LAB_NODE": node_address,
        "LAB_SSH_KEY": str(key),
        "LAB_KNOWN_HOSTS": str(known_hosts),
        "LAB_PCT": str(folder / "node/bin/pct"),
        "LAB_OSTEMPLATE": OSTEMPLATE,
        "LAB_FINGERPRINT": pve.fingerprint,
    }


def relay_signals(pipe, started):
    """Obey the launcher. Leaving ends process 1, and the kernel then ends everything in the lab."""
    while message := os.read(pipe, 2):
        number, from_terminal = message
        if not started:
            os._exit(128 + number)
        if not from_terminal:
            started[0].send_signal(number)
    os._exit(1)  # The launcher was killed.


def main():
    folder, pipe, options = Path(sys.argv[1]), int(sys.argv[2]), parse(sys.argv[3:])
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # Unlike ignoring, a handler is not passed on to the command.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    started = []
    threading.Thread(target=relay_signals, args=(pipe, started), daemon=True).start()
    umask = os.umask(0o022)
    env = build(folder, options)
    try:
        started.append(subprocess.Popen(options.command, env=env, umask=umask))
    except OSError as error:
        print(f"Cannot run {options.command[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127)
    status = started[0].wait()
    os._exit(status if status >= 0 else 128 - status)
