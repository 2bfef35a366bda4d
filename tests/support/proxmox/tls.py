"""A cluster's own certificate authority and a node certificate signed by it, as a new Proxmox host has."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def _certificate(name, key, signer, *extensions):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        named("PVE Cluster Manager CA"),
        named(name),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=1),
        now + timedelta(days=30),
    )
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(signer, hashes.SHA256())


def issue(folder, address):
    """Write `ca.pem` into the folder; return the server's context and its certificate's SHA-256 fingerprint."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signing = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca = _certificate(
        "PVE Cluster Manager CA", ca_key, ca_key, (x509.BasicConstraints(True, None), True), (signing, True)
    )
    names = x509.SubjectAlternativeName([x509.DNSName("pve"), x509.IPAddress(ipaddress.ip_address(address))])
    node = _certificate("pve", key, ca_key, (names, False))
    (folder / "ca.pem").write_bytes(ca.public_bytes(Encoding.PEM))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "node.pem").write_bytes(private + node.public_bytes(Encoding.PEM))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "node.pem")
    return context, node.fingerprint(hashes.SHA256()).hex(":").upper()
