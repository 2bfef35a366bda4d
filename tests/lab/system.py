"""Small things that the lab asks of the machine."""

import subprocess

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests.support.proxmox.model import ApiError


def sh(*command, input=""):
    """Run a program out of the reach of Ctrl-C, and return its output. A failure fails the Proxmox task."""
    command = [str(part) for part in command]
    done = subprocess.run(command, input=input, capture_output=True, text=True, start_new_session=True, timeout=120)
    if done.returncode:
        raise ApiError(f"command '{' '.join(command)}' failed: {done.stderr.strip()}")
    return done.stdout


def ip(*lines, pid=None):
    """Run `ip` commands in the lab's network, or in that of a process."""
    sh(*(("nsenter", "-t", pid, "-n") if pid else ()), "ip", "-batch", "-", input="\n".join(lines) + "\n")


def new_ssh_key(path):
    key = Ed25519PrivateKey.generate()
    path.touch(0o600)
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode() + "\n"
    path.with_name(f"{path.name}.pub").write_text(public)
    return public
