"""Checking Proxmox's certificate: against a pinned fingerprint, a given authority, or the system's roots."""

import hashlib
import ssl
from typing import Any

from requests.adapters import HTTPAdapter

from fleet.cluster.api.credentials import Credentials
from fleet.errors import InputError

CONNECTIONS = 8


class CheckingAdapter(HTTPAdapter):
    """One pool of checked connections for every thread. No variable that requests reads can loosen the check."""

    def __init__(self, credentials: Credentials) -> None:
        self._checks: dict[str, Any]
        if credentials.fingerprint:
            pin = credentials.fingerprint
            self._checks = {"ssl_context": _pinned(), "cert_reqs": "CERT_NONE", "assert_fingerprint": pin}
        else:
            self._checks = {"ssl_context": _trusting(credentials), "cert_reqs": "CERT_REQUIRED"}
        super().__init__(pool_maxsize=CONNECTIONS)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        return super().build_connection_pool_key_attributes(request, True)[0], self._checks

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Do nothing: the SSL context checks the certificate, and requests would add its own authorities."""


def _pinned() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _trusting(credentials: Credentials) -> ssl.SSLContext:
    path = credentials.ca_path
    try:
        if path and path.is_dir():
            context = ssl.create_default_context(capath=path)
        else:
            context = ssl.create_default_context(cafile=path)
    except OSError as error:
        raise InputError(
            f"PROXMOX_CA_PATH, {path}, cannot be read as a certificate ({error.strerror}). "
            "Point it at a copy of a node's /etc/pve/pve-root-ca.pem."
        ) from None
    # Python 3.13 began to insist on optional extensions that a cluster's own authority may lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def refusal(credentials: Credentials) -> str | None:
    """What to tell a user whose check failed, or None if the server shows no certificate. Sends no request."""
    try:
        certificate = ssl.get_server_certificate((credentials.host, credentials.port), timeout=5)
    except OSError:
        return None
    shown = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest().hex(":").upper()
    if credentials.fingerprint:
        cause = "is not the one that PROXMOX_FINGERPRINT pins"
    else:
        roots = "PROXMOX_CA_PATH" if credentials.ca_path else "this system's authorities"
        cause = f"is self-signed, out of date or for another name: {roots} cannot verify it"
    return (
        f"The certificate of Proxmox at {credentials.address} {cause}. The token was not sent.\n"
        "If `pvenode cert info` on the node shows this same fingerprint, pin it:\n"
        f"  export PROXMOX_FINGERPRINT={shown}"
    )
