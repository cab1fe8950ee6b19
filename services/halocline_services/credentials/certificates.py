"""A private certificate authority, and the server certificate that broker and gateway share."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

AUTHORITY_DAYS = 3650
SERVER_DAYS = 825  # the longest that Apple's systems accept
_AUTHORITY = x509.Name.from_rfc4514_string("CN=Halocline private authority")
_SERVER = x509.Name.from_rfc4514_string("CN=Halocline")
_PEM = serialization.Encoding.PEM


def new_authority() -> str:
    """Its certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    draft = (
        _draft(_AUTHORITY, key, AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return _signed(draft, key, key)


def public_part(pem: str) -> str:
    return x509.load_pem_x509_certificate(pem.encode()).public_bytes(_PEM).decode()


def new_server(authority: str, hosts: Iterable[str]) -> str:
    """Its certificate and its key, as PEM."""
    signer = serialization.load_pem_private_key(authority.encode(), password=None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    draft = (
        _draft(_SERVER, key, SERVER_DAYS)
        .add_extension(
            x509.SubjectAlternativeName([_name(host) for host in dict.fromkeys(hosts)]), critical=False
        )
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )
    return _signed(draft, key, signer)


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # for clocks that run behind
    return (
        x509.CertificateBuilder(_AUTHORITY, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _signed(
    draft: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> str:
    key_pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (draft.sign(signer, hashes.SHA256()).public_bytes(_PEM) + key_pem).decode()


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
