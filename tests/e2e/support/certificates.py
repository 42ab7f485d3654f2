"""Throwaway certificates, made by the openssl program."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import grpc


@dataclass
class Identity:
    certificate: Path
    key: Path


def issue(folder, name, authority=None):
    """A certificate for 127.0.0.1 that `authority` signed or, without one, an authority."""
    made = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-out", made.certificate, "-keyout", made.key]
    if authority:
        command += ["-CA", authority.certificate, "-CAkey", authority.key]
        command += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return made


def use_tls(server, authority, client=None):
    """Makes the harness call `server` over a new TLS connection."""
    pair = (client.key.read_bytes(), client.certificate.read_bytes()) if client else ()
    credentials = grpc.ssl_channel_credentials(authority.certificate.read_bytes(), *pair)
    options = [("grpc.use_local_subchannel_pool", 1)]
    server.channel = grpc.secure_channel(server.address, credentials, options)
