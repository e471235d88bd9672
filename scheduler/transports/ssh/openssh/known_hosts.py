"""Checks a server's host key against the known_hosts files."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import quote

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from scheduler.transports.ssh.errors import HostKeyProblem
from scheduler.transports.ssh.openssh import tools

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
    file: Path


class KnownHost:
    """What `files` say about one server. New keys go to the first file."""

    def __init__(self, host: str, port: int, files: Sequence[Path]) -> None:
        self.host = host.lower()
        self.port = port
        self.files = files
        self.name = self.host if port == 22 else f"[{self.host}]:{port}"
        self._entries = _look_up(self.name, files)
        # As in ssh, lines without a port can vouch for any port, but do not contradict one.
        self._portless = [] if port == 22 else _look_up(self.host, files)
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

    def recognises(self, key: paramiko.PKey) -> bool:
        """Tell whether the key is trusted, which it is not for a server that is new.

        Raises `HostKeyProblem` if the key is revoked, or differs from the one on file.
        """
        signer = self._signer(key)
        for entry in self._entries + self._portless:
            if entry.marker == "@revoked" and entry.key in (key.get_base64(), signer):
                raise HostKeyProblem(
                    f"The host key of {self.name} ({describe(key)}) is marked as revoked in "
                    f"{entry.file}. Tell the cluster's administrators."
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
                f"ssh-keygen -R {quote(self.name)} -f {quote(str(self._keys[0].file))}"
            )
        return False

    def require(self, key: paramiko.PKey) -> None:
        """Raise `HostKeyProblem` unless the key is trusted. Use it when nobody can be asked."""
        if not self.recognises(key):
            raise HostKeyProblem(
                f"The host key of {self.name} is not known. If {describe(key)} is right, add it "
                f"with: ssh-keyscan -p {self.port} {quote(self.host)} "
                f">> {quote(str(self.files[0]))}"
            )

    def remember(self, key: paramiko.PKey, *, hashed: bool) -> None:
        """Add the key to the first known_hosts file."""
        name = paramiko.HostKeys.hash_host(self.name) if hashed else self.name
        path = self.files[0]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            unfinished = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
            with path.open("a") as file:
                file.write("\n" * unfinished + f"{name} {key.get_name()} {key.get_base64()}\n")
        except OSError as error:
            raise HostKeyProblem(
                f"The host key could not be added to {path}: {error.strerror}. "
                "Make that file writable and sign in again."
            ) from error

    def _signer(self, key: paramiko.PKey) -> str | None:
        """Return the authority's key if `key` has a valid certificate for this host, or None."""
        if key.public_blob is None:
            return None
        try:
            certificate = serialization.load_ssh_public_identity(tools.line_of(key.public_blob))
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


def _look_up(name: str, files: Sequence[Path]) -> list[Entry]:
    entries = []
    for file in filter(tools.is_file, files):
        found = tools.run("ssh-keygen", "-F", name, "-f", str(file))
        # Exit code 1 means no match. An unreadable file must not make a changed key look new.
        if found.exit_code not in (0, 1):
            raise HostKeyProblem(f"{file} could not be read: {found.complaint}")
        for line in found.text.splitlines():
            if fields := LINE.match(line):
                entries.append(Entry(fields[1] or "", fields[2], fields[3], file))
    return entries
