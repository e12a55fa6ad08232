"""Who may reach a page of the stack: this machine, or, by TLS, whoever has the run's token."""

import ipaddress
import secrets
import socket
import ssl
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from mm_perception.errors import InputError

TOKEN_LETTERS, TOKEN_LENGTH = "abcdefghjkmnpqrstuvwxyz23456789", 12  # 59 bits, typed in a headset
CERTIFICATE_DAYS = 30


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Access:
    """Where a page is served. It holds a secret, so it is no ROS parameter."""

    host: str
    port: int
    certificate: str = ""  # PEM files
    key: str = ""
    token: str = ""

    def secured(self, folder: Path) -> Self:
        """With a new token and TLS, unless on loopback. A new certificate goes into `folder`."""
        access = self
        if not is_loopback(self.host):
            token = "".join(secrets.choice(TOKEN_LETTERS) for _ in range(TOKEN_LENGTH))
            certificate = self.certificate or str(_self_signed(folder / "page.pem"))
            access = replace(self, token=token, certificate=certificate)
        access.tls()
        access.listen().close()
        return access

    def tls(self) -> ssl.SSLContext | None:
        """The server's side of TLS, if there is a certificate."""
        if not self.certificate:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key or None, password="")
        except OSError as error:
            raise InputError(
                f"Cannot use the certificate {self.certificate}: {error.strerror}. Give a PEM "
                "certificate and its key, with no password."
            ) from None
        return context

    def listen(self) -> socket.socket:
        """The listening socket."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:
            raise InputError(
                f"Cannot serve the page on port {self.port} of {self.host}: "
                f"{str(error).partition(' (while')[0]}. Choose another port or host."
            ) from None

    def knows(self, host: str) -> bool:
        """Whether this machine goes by that name. Another site's name could be pointed at it."""
        if is_loopback(host) or is_loopback(self.host):
            return is_loopback(host)
        own = socket.gethostname().lower()
        return bool(_address(host)) or host in (self.host.lower(), own, f"{own}.local")

    @property
    def url(self) -> str:
        """What to open."""
        address, host = _address(self.host), self.host
        if address and address.is_unspecified:
            host = f"{socket.gethostname().removesuffix('.local')}.local"
        host = f"[{host}]" if ":" in host else host
        query = f"?token={self.token}" if self.token else ""
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}/{query}"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _self_signed(path: Path) -> Path:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mm_control")
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=CERTIFICATE_DAYS))
        .sign(key, hashes.SHA256())
    )
    path.touch(0o600)
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    return path
