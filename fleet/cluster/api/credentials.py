"""Which Proxmox to ask, and as whom: the `PROXMOX_*` variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from fleet.errors import InputError

HOW_TO_SET = "Set PROXMOX_HOST, PROXMOX_USER, PROXMOX_TOKEN_ID and PROXMOX_TOKEN_SECRET (see docs/cluster.md)."


@dataclass(frozen=True, slots=True)
class Credentials:
    host: str
    port: int
    user: str
    token_id: str
    secret: str = field(repr=False)
    ca_path: Path | None = None
    fingerprint: str | None = None
    """SHA-256, as 64 hexadecimal digits."""

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def token(self) -> str:
        return f"{self.user}!{self.token_id}"


def is_configured() -> bool:
    return bool(os.environ.get("PROXMOX_HOST", "").strip())


def read_credentials(environ: Mapping[str, str] = os.environ) -> Credentials:
    """No message here quotes a value, since a secret is easily pasted into the wrong variable."""

    def read(name: str) -> str:
        return environ.get(f"PROXMOX_{name}", "").strip()

    # Proxmox shows a token's ID as `user@realm!name`, and people paste it whole.
    owner, _, token_id = read("TOKEN_ID").rpartition("!")
    user, secret = owner or read("USER"), read("TOKEN_SECRET")
    needed = {"HOST": read("HOST"), "USER": user, "TOKEN_ID": token_id, "TOKEN_SECRET": secret}
    if missing := [f"PROXMOX_{name}" for name, value in needed.items() if not value]:
        raise InputError(f"Proxmox is needed here, but the environment lacks {', '.join(missing)}. {HOW_TO_SET}")
    if not re.fullmatch(r"[!-~]+@[\w.-]+", user, re.ASCII):
        raise InputError("PROXMOX_USER must be a user with its realm, such as fleet@pve.")
    if not re.fullmatch(r"[\w.-]+", token_id, re.ASCII) or token_id == secret:
        raise InputError("PROXMOX_TOKEN_ID must be the token's name, such as bench, without its secret.")
    if not re.fullmatch(r"[!-~]+", secret):
        raise InputError("PROXMOX_TOKEN_SECRET holds a space or a character that no secret has. Copy it again.")
    host, port = _host_and_port(read("HOST"), read("PORT"))
    ca_path = Path(read("CA_PATH")).expanduser() if read("CA_PATH") else None
    return Credentials(host, port, user, token_id, secret, ca_path, _fingerprint(read("FINGERPRINT")))


def _host_and_port(host: str, port: str) -> tuple[str, int]:
    if host.count(":") > 1 and not set(host) & set("[/@"):
        host = f"[{host}]"
    try:
        url = urlsplit(host if "://" in host else f"https://{host}")
        number = url.port or int(port or 8006)
        if url.scheme != "https" or url.username or not re.fullmatch(r"[\w.:-]+", url.hostname or ""):
            raise ValueError
        if not 0 < number < 65536:
            raise ValueError
    except ValueError:
        raise InputError(
            "PROXMOX_HOST must be a name, an address or an https:// URL without a user, such as pve.example, "
            "and PROXMOX_PORT a port number, such as 8006."
        ) from None
    return url.hostname or "", number


def _fingerprint(text: str) -> str | None:
    if not text:
        return None
    digits = re.sub(r"[:\s]", "", text.rpartition("=")[2]).lower().removeprefix("sha256")
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise InputError(
            "PROXMOX_FINGERPRINT must be a SHA-256 fingerprint: 32 pairs like AB:CD. `fleet init` shows it."
        )
    return digits
