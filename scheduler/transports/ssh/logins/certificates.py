"""Logs in as any user of a site, with short-lived certificates that the portal signs."""

import io
import ipaddress
import os
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from paramiko.pkey import PublicBlob

from scheduler.model.errors import Refused, Unreachable
from scheduler.transports.files import file_error
from scheduler.transports.ssh.errors import HungUp, LoginRefused
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.paramiko_client.authentication import Authentication
from scheduler.transports.ssh.paramiko_client.link import ParamikoLink
from scheduler.transports.ssh.questions import Ask

VALID_SECONDS = 180
CLOCK_SKEW_SECONDS = 120
UNIX_NAME = re.compile(r"\w[\w.@-]*", re.ASCII)


class Authority:
    """The key that signs certificates. It is read at each use, so it can be replaced freely."""

    def __init__(self, key_path: Path) -> None:
        self.key_path = Path(key_path)

    @classmethod
    def create(cls, key_path: Path) -> Self:
        """Generate a new signing key in this file. Raises `Conflict` if the file exists."""
        try:
            Path(key_path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(key_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(_private_key_text(Ed25519PrivateKey.generate()))
        except OSError as error:
            raise file_error(error.errno, str(key_path)) from error
        return cls(key_path)

    @property
    def public_key(self) -> str:
        """The line for the file that TrustedUserCAKeys names."""
        public = self._private_key().public_key()
        line = public.public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        return f"{line.decode()} jobdeck"

    @staticmethod
    def sshd_lines(ca_path_on_cluster: str | Path, group: str, addresses: Sequence[str]) -> str:
        """Return the lines for the end of sshd_config that make sshd trust the authority.

        sshd then enforces the limits on group and address, whoever holds the key. The command
        lets a certificate open the account that it names, where sshd has lists of principals of its
        own. A Match block cannot turn those off: it takes "none" for the name of a file.
        """
        if not UNIX_NAME.fullmatch(group):
            raise Refused(f"{group!r} is not the name of a Unix group.")
        if not re.fullmatch(r"/[\w./+-]+", str(ca_path_on_cluster)):
            raise Refused(f"{str(ca_path_on_cluster)!r} must be an absolute path without spaces.")
        return (
            f"Match Group {group} Address {_address_list(addresses)} User *,!root\n"
            f"    TrustedUserCAKeys {ca_path_on_cluster}\n"
            "    AuthorizedPrincipalsCommand /bin/echo %u\n"
            "    AuthorizedPrincipalsCommandUser nobody\n"
        )

    def issue(self, user: str, source_addresses: Sequence[str], actor: str) -> paramiko.PKey:
        """Return a new key with its certificate.

        The certificate has no extensions, so it allows only commands.
        """
        private = Ed25519PrivateKey.generate()
        now = int(time.time())
        key_id = "jobdeck:" + re.sub(r"[^\w.@:+-]", "_", actor)  # sshd writes this id to its log.
        certificate = (
            serialization.SSHCertificateBuilder()
            .public_key(private.public_key())
            .type(serialization.SSHCertificateType.USER)
            .serial(secrets.randbits(63))
            .key_id(key_id.encode())
            .valid_principals([user.encode()])
            .valid_after(now - CLOCK_SKEW_SECONDS)
            .valid_before(now + VALID_SECONDS)
            .add_critical_option(b"source-address", _address_list(source_addresses).encode())
            .sign(self._private_key())
        )
        key: paramiko.PKey = paramiko.Ed25519Key(file_obj=io.StringIO(_private_key_text(private)))
        key.public_blob = PublicBlob.from_string(certificate.public_bytes().decode())
        return key

    def _private_key(self) -> Ed25519PrivateKey:
        try:
            key = serialization.load_ssh_private_key(self.key_path.read_bytes(), None)
        except OSError as error:
            raise file_error(error.errno, str(self.key_path)) from error
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise Refused(f"{self.key_path} must be an ed25519 private key without a passphrase.")
        return key


class CertificateLogin(Login):
    """Logs in to a user's account with a new certificate for each connection."""

    def __init__(
        self,
        host: str,
        port: int,
        user: str,
        authority: Authority,
        known_hosts: Path,
        source_addresses: Sequence[str],
        actor: str,
        *,
        max_age_seconds: float = 15 * 60,
        idle_seconds: float = 5 * 60,
    ) -> None:
        if user == "root":
            raise Refused("Jobdeck never acts as root. Use an ordinary account.")
        if not UNIX_NAME.fullmatch(user):
            raise Refused(f"{user!r} is not the name of a Unix account.")
        _address_list(source_addresses)
        self.host = host
        self.max_age_seconds = max_age_seconds
        self.idle_seconds = idle_seconds
        self._port = port
        self._user = user
        self._authority = authority
        self._known_hosts = known_hosts
        self._source_addresses = tuple(source_addresses)
        self._actor = actor

    def verify(self) -> None:
        """Log in on a new connection, and run nothing. Raise `LoginRefused` if sshd says no."""
        self._connect(None).close()

    def connect(
        self, ask: Ask | None, silence_seconds: float, address_number: int | None
    ) -> ParamikoLink:
        link = self._connect(address_number)
        link.limit_silence(silence_seconds)
        return link

    def _connect(self, address_number: int | None) -> ParamikoLink:
        try:
            return self._log_in(address_number)
        except HungUp:
            # A refusal ends the user's access, so it counts only if it is repeated.
            self._log_in(None).close()
            raise Unreachable(f"The connection to {self.host} was lost.") from None

    def _log_in(self, address_number: int | None) -> ParamikoLink:
        try:
            key = self._authority.issue(self._user, self._source_addresses, self._actor)
        except Refused as error:
            raise LoginRefused(f"No certificate could be signed. {error}") from error
        link = ParamikoLink(self.host, self._port, self._known_hosts, address_number)
        try:
            self._authenticate(Authentication(link.connection, self.host, self._user), key)
        except BaseException:
            link.close()
            raise
        return link

    def _authenticate(self, login: Authentication, key: paramiko.PKey) -> None:
        if not login.done and not login.try_key(key):
            raise LoginRefused(
                f"The portal's certificate for {login.account} was refused. Check that sshd "
                "trusts the portal's authority, that the account is in the group of that Match "
                "block, that the block has the AuthorizedPrincipalsCommand that jobdeck authority "
                f"prints, that the portal connects from {', '.join(self._source_addresses)}, and "
                "that both clocks are right. sshd's log gives the reason."
            )
        if not login.done:
            raise LoginRefused(
                f"The portal's certificate for {login.account} was accepted, but sshd also wants "
                f"{' or '.join(login.methods)}. Let AuthenticationMethods take publickey alone "
                "in the portal's Match block."
            )


def _address_list(addresses: Sequence[str]) -> str:
    if not addresses:
        raise Refused("Name at least one address from which the portal connects.")
    try:
        return ",".join(str(ipaddress.ip_network(address)) for address in addresses)
    except ValueError as error:
        raise Refused(f"{error}. Write an address like 192.0.2.7 or 192.0.2.0/24.") from error


def _private_key_text(private: Ed25519PrivateKey) -> str:
    return private.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    ).decode()
