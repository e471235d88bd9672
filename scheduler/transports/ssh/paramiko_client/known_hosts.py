"""Checks a server's host key against a site's known_hosts file."""

import base64
import hashlib
import os
import re
import time
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from shlex import quote

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from paramiko.pkey import PublicBlob

from scheduler.transports.ssh import tools
from scheduler.transports.ssh.errors import HostKeyProblem

CERTIFICATE_SUFFIX = "-cert-v01@openssh.com"

# Each signature algorithm, best first, and the type of key that it uses.
KEY_TYPES = {
    "ssh-ed25519": "ssh-ed25519",
    "ecdsa-sha2-nistp256": "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384": "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521": "ecdsa-sha2-nistp521",
    "rsa-sha2-512": "ssh-rsa",
    "rsa-sha2-256": "ssh-rsa",
}
LINE = re.compile(r"\s*(?:(@\S+)\s+)?[^\s#]\S*\s+(\S+)\s+(\S+)")


@dataclass(frozen=True)
class Entry:
    """One line of a known_hosts file."""

    marker: str  # It is "", "@cert-authority" or "@revoked".
    key_type: str
    key: str  # It is in base64.


class KnownHost:
    """What `file` says about one server."""

    def __init__(self, host: str, port: int, file: Path) -> None:
        self.host = host.lower()
        self.port = port
        self.file = file
        self.name = self.host if port == 22 else f"[{self.host}]:{port}"
        self._entries = _look_up(self.name, file)
        # As in ssh, lines without a port can vouch for any port, but do not contradict one.
        self._portless = [] if port == 22 else _look_up(self.host, file)
        self._keys = [
            entry
            for entry in self._entries
            if not entry.marker and entry.key_type in KEY_TYPES.values()
        ]

    def algorithms(self) -> list[str]:
        """Return the host key algorithms to ask for, with those that can be checked first."""
        entries = self._entries + self._portless
        known = {entry.key_type for entry in self._keys or entries if not entry.marker}
        plain = sorted(KEY_TYPES, key=lambda algorithm: KEY_TYPES[algorithm] not in known)
        if any(entry.marker == "@cert-authority" for entry in entries):
            return [algorithm + CERTIFICATE_SUFFIX for algorithm in KEY_TYPES] + plain
        return plain

    def _recognises(self, key: paramiko.PKey) -> bool:
        """Tell whether the key is trusted, which it is not for a server that is new.

        Raises `HostKeyProblem` if the key is revoked, or differs from the one on file.
        """
        signer = self._signer(key)
        for entry in self._entries + self._portless:
            if entry.marker == "@revoked" and entry.key in (key.get_base64(), signer):
                raise HostKeyProblem(
                    f"The host key of {self.name} ({describe(key)}) is marked as revoked in "
                    f"{self.file}. Tell the cluster's administrators."
                )
        vouching = self._entries if self._keys else self._entries + self._portless
        proofs = {("", key.get_base64()), ("@cert-authority", signer)}
        if any((entry.marker, entry.key) in proofs for entry in vouching):
            return True
        if self._keys:
            raise HostKeyProblem(
                f"The host key of {self.name} has changed: it is now {describe(key)}. Someone "
                "may be intercepting the connection. If the cluster's administrators confirm "
                "the new key, remove the old one with: "
                f"ssh-keygen -R {quote(self.name)} -f {quote(str(self.file))}"
            )
        return False

    def require(self, key: paramiko.PKey) -> None:
        """Raise `HostKeyProblem` unless the key is trusted."""
        if not self._recognises(key):
            raise HostKeyProblem(
                f"The host key of {self.name} is not known. If {describe(key)} is right, add it "
                f"with: ssh-keyscan -p {self.port} {quote(self.host)} "
                f">> {quote(str(self.file))}"
            )

    def _signer(self, key: paramiko.PKey) -> str | None:
        """Return the authority's key if `key` has a valid certificate for this host, or None."""
        if key.public_blob is None:
            return None
        try:
            certificate = serialization.load_ssh_public_identity(line_of(key.public_blob))
            if not isinstance(certificate, serialization.SSHCertificate):
                return None
            certificate.verify_cert_signature()
        except (ValueError, InvalidSignature, UnsupportedAlgorithm):
            return None
        if (
            certificate.type is not serialization.SSHCertificateType.HOST
            or certificate.critical_options
            or not certificate.valid_after <= time.time() < certificate.valid_before
            or not any(
                fnmatchcase(self.host, principal.decode(errors="replace"))
                for principal in certificate.valid_principals or [b"*"]
            )
        ):
            return None
        line = certificate.signature_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        return line.split()[1].decode()


def describe(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.fingerprint}"


def _look_up(name: str, file: Path) -> list[Entry]:
    if not os.path.isfile(file):
        return []
    try:
        digest = hashlib.sha256(file.read_bytes()).digest()
    except OSError as problem:
        raise HostKeyProblem(f"{file} could not be read: {problem.strerror}") from None
    return _look_up_in_version(name, file, digest)


@lru_cache(64)
def _look_up_in_version(name: str, file: Path, digest: bytes) -> list[Entry]:
    """A site logs in often, so `ssh-keygen` is run again only when the file has changed."""
    found = tools.run("ssh-keygen", "-F", name, "-f", str(file))
    # Exit code 1 means no match. An unreadable file must not make a changed key look new.
    if found.exit_code not in (0, 1):
        raise HostKeyProblem(f"{file} could not be read: {found.complaint}")
    lines = filter(None, map(LINE.match, found.text.splitlines()))
    return [Entry(fields[1] or "", fields[2], fields[3]) for fields in lines]


def line_of(blob: PublicBlob) -> bytes:
    """Return a key or a certificate as it is written in a .pub file."""
    return blob.key_type.encode() + b" " + base64.b64encode(blob.key_blob)
