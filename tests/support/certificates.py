"""A small certificate authority."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _signed(name, key, issuer, issuer_key, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={x}") for x in (name, issuer))
    times = datetime.now(UTC) - timedelta(hours=1), datetime.now(UTC) + timedelta(days=1)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *times)
    return (
        builder.add_extension(extension, False)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def write_identity(folder):
    """A new authority and a certificate for this machine, named as in a Kubernetes Secret. Returns their settings."""
    folder.mkdir(parents=True, exist_ok=True)
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    names = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    (folder / "ca.crt").write_bytes(_signed("ca", authority, "ca", authority, x509.BasicConstraints(True, None)))
    (folder / "tls.crt").write_bytes(_signed("sartor", key, "ca", authority, names))
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "tls.key").write_bytes(key.private_bytes(*formats))
    return {"tls_ca": folder / "ca.crt", "tls_certificate": folder / "tls.crt", "tls_key": folder / "tls.key"}
