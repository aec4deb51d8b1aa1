"""A self-signed certificate, which a client trusts as its own authority."""

import ipaddress
import subprocess

from tests.support.programs import require


def write_certificate(folder, *names):
    """Gives the files of the certificate and of its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    alternatives = ",".join(f"{_kind(name)}:{name}" for name in names)
    command = [require("openssl"), "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=test"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", f"subjectAltName={alternatives}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    return certificate, key


def _kind(name):
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return "DNS"
    return "IP"
