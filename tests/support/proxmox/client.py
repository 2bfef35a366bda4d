"""Talk to a stand-in directly, for tests that look at the cluster without going through fleet."""

import time

from proxmoxer import ProxmoxAPI


def connect(env, **options):
    """The unmodified proxmoxer client, from PROXMOX_* values."""
    settings = {
        "port": int(env["PROXMOX_PORT"]),
        "user": env["PROXMOX_USER"],
        "token_name": env["PROXMOX_TOKEN_ID"],
        "token_value": env["PROXMOX_TOKEN_SECRET"],
        "verify_ssl": env["PROXMOX_CA_PATH"],
    }
    return ProxmoxAPI(env["PROXMOX_HOST"], **settings | options)


def until(condition, seconds=30):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s: {condition}")
        time.sleep(0.02)
    return value


def outcome(api, upid):
    """Wait for a task, and return its exit status."""
    return until(lambda: api.nodes(upid.split(":")[1]).tasks(upid).status.get().get("exitstatus"))
