"""Look into and disturb the lab from a command that runs in it.

From a shell: python -m tests.lab.control cut_network 201
"""

import json
import os
import subprocess
import sys
from functools import partial

import requests

from tests.support.proxmox import Request
from tests.support.proxmox.client import connect


class Lab:
    """Any other attribute is a control: a method of `Mishaps`, or one of those that `StandIn.controls` lists."""

    def __init__(self):
        self.env = dict(os.environ)  # Kept, since a test may go on to remove or spoil the variables.

    def __getattr__(self, name):
        return partial(self.call, name)

    @property
    def api(self):
        return connect(self.env)

    def call(self, name, /, *args, **options):
        env = self.env
        reply = requests.post(
            "https://{PROXMOX_HOST}:{PROXMOX_PORT}/control/".format_map(env) + name,
            json={"args": args, "options": options},
            headers={
                "Authorization": "PVEAPIToken={PROXMOX_USER}!{PROXMOX_TOKEN_ID}={PROXMOX_TOKEN_SECRET}".format_map(env)
            },
            verify=env["PROXMOX_CA_PATH"],
            timeout=120,
        )
        if not reply.ok:
            raise RuntimeError(reply.text)
        return reply.json()

    def requests(self):
        return [Request(**fields) for fields in self.call("requests")]

    def writes(self, *vmids):
        return [r for r in self.requests() if r.method != "GET" and (not vmids or r.vmid in vmids)]

    def run(self, vmid, script, *, check=True, input=""):
        """Run a shell script as root in a container, without using its network."""
        command = [self.env["LAB_PCT"], "exec", str(vmid), "--keep-env", "0", "--", "sh", "-c", script]
        done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)
        if check and done.returncode:
            raise RuntimeError(f"{script!r} exited with {done.returncode} in {vmid}: {done.stderr}")
        return done


def _value(word):
    try:
        return json.loads(word)
    except ValueError:
        return word


if __name__ == "__main__":
    words = sys.argv[2:]
    named = {key: _value(value) for key, _, value in (word.partition("=") for word in words if "=" in word)}
    print(json.dumps(Lab().call(sys.argv[1], *(_value(word) for word in words if "=" not in word), **named)))
