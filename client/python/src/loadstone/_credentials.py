"""TLS and bearer tokens."""

import os
import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import grpc

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    data = Path(path).read_bytes()
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError(f"{os.fspath(path)!r} is in UTF-16; save it as UTF-8")
    return data.decode("utf-8-sig", errors="replace")


def _read_pem(path: PathLike | None, label: str) -> bytes | None:
    if path is None:
        return None
    text = read_text(path)
    if f"{label}-----" not in text:
        raise ValueError(f"{os.fspath(path)!r} holds no {label.lower()} in PEM form")
    return text.encode()


class Tls:
    """The same authorities and certificate for gRPC and for HTTP."""

    def __init__(
        self, ca_file: PathLike | None, cert_file: PathLike | None, key_file: PathLike | None
    ) -> None:
        if (cert_file is None) != (key_file is None):
            raise ValueError("mutual TLS needs both a certificate and its key")
        self._authorities = _read_pem(ca_file, "CERTIFICATE")
        self._cert_file, self._key_file = cert_file, key_file
        self.credentials = grpc.ssl_channel_credentials(
            root_certificates=self._authorities,
            private_key=_read_pem(key_file, "PRIVATE KEY"),
            certificate_chain=_read_pem(cert_file, "CERTIFICATE"),
        )

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self._authorities is None:
            context.load_default_certs()
        else:
            context.load_verify_locations(cadata=self._authorities.decode("ascii", "ignore"))
        if self._cert_file is not None:
            context.load_cert_chain(self._cert_file, self._key_file, password="")
        return context


@dataclass(frozen=True)
class Token:
    text: str | None = field(repr=False)
    file: PathLike | None

    def __post_init__(self) -> None:
        if self.text and self.file is not None:
            raise ValueError("give a token or a token file, not both")
        self.metadata()

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The header for a call that starts now, since the file may have rotated."""
        if not self.text and self.file is None:
            return ()
        token = (self.text or "" if self.file is None else read_text(self.file)).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError(
                "a token must be one word of printable ASCII; "
                "give the token alone, without its role or 'Bearer'"
            )
        return (("authorization", f"Bearer {token}"),)
