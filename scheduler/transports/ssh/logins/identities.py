"""Finds a person's keys in their agent and their files, in the order in which to offer them."""

import io
import socket
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob

from scheduler.transports.ssh.logins.base import Ask, Prompt, Question, QuestionKind, answers_to
from scheduler.transports.ssh.network.hop import NETWORK_ERRORS
from scheduler.transports.ssh.openssh import tools
from scheduler.transports.ssh.openssh.config import HostConfig

AGENT_SECONDS = 60  # An agent may wait for a hardware key to be touched.
PASSPHRASE_TRIES = 3


class Agent(AgentSSH):
    """A client of any SSH agent. paramiko's knows only $SSH_AUTH_SOCK, and has no time-out."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(AGENT_SECONDS)
        if path:
            with suppress(*NETWORK_ERRORS):  # An agent that has gone holds no keys.
                self._socket.connect(path)
                self._connect(self._socket)  # type: ignore[attr-defined]

    def close(self) -> None:
        self._socket.close()


def keys_for(config: HostConfig, ask: Ask | None) -> Generator[paramiko.PKey]:
    """Yield the keys to offer, lazily, so that a passphrase is asked for only as a last resort."""
    files = [path for path in config.identity_files if tools.is_file(path)]
    named = config.certificate_files or [Path(f"{path}-cert.pub") for path in files]
    certificates = [(_fingerprint(path), path) for path in named if tools.is_file(path)]

    with closing(Agent(config.agent_socket)) as agent:
        # Servers allow few attempts, so the keys named for this host go before the agent's others.
        fingerprints = {path: _fingerprint(path) for path in files} if agent.get_keys() else {}
        held = {key.fingerprint for key in agent.get_keys()}
        others = [key for key in agent.get_keys() if key.fingerprint not in fingerprints.values()]
        for key in agent.get_keys():
            if key.fingerprint in fingerprints.values():
                yield from _with_certificates(key, certificates)

        locked = []
        for path in files:
            if fingerprints.get(path) not in held:
                try:
                    yield from _with_certificates(_load(path, None), certificates)
                except TypeError:  # This is how cryptography says that a passphrase is needed.
                    locked.append(path)

        if not config.identities_only:
            for key in others:
                yield from _with_certificates(key, certificates)

    for path in locked:
        yield from _with_certificates(_unlock(path, config.host, ask), certificates)


def signing_key(private: object) -> paramiko.PKey | None:
    """Convert a private key of cryptography to paramiko's, or return None for another type."""
    match private:
        case rsa.RSAPrivateKey():
            return paramiko.RSAKey(key=private)
        case ec.EllipticCurvePrivateKey():
            return paramiko.ECDSAKey(vals=(private, private.public_key()))
        case ed25519.Ed25519PrivateKey():
            return ed25519_signing_key(private)
    return None


def ed25519_signing_key(private: ed25519.Ed25519PrivateKey) -> paramiko.PKey:
    return paramiko.Ed25519Key(file_obj=io.StringIO(private_key_text(private)))


def private_key_text(private: ed25519.Ed25519PrivateKey) -> str:
    return private.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    ).decode()


def _with_certificates(
    key: paramiko.PKey | None, certificates: Sequence[tuple[str, Path]]
) -> Iterator[paramiko.PKey]:
    """Yield the key with each of its certificates, and then by itself."""
    if key is None:
        return
    if isinstance(key, paramiko.AgentKey) and "-cert-" in key.get_name():
        # Otherwise paramiko sends the bare key under the certificate's type.
        key.inner_key = None  # type: ignore[attr-defined]
        yield key
        return
    for fingerprint, path in certificates:
        if fingerprint == key.fingerprint:
            key.public_blob = PublicBlob.from_file(str(path))
            yield key
    key.public_blob = None
    yield key


def _fingerprint(path: Path) -> str:
    """Return the fingerprint of a public key, a certificate, or even a locked private key."""
    words = tools.run("ssh-keygen", "-l", "-E", "sha256", "-f", str(path)).text.split()
    return words[1] if len(words) > 1 else ""


def _load(path: Path, passphrase: bytes | None) -> paramiko.PKey | None:
    """Load a private key, or return None if the passphrase is wrong or it needs an agent."""
    for load in (serialization.load_ssh_private_key, serialization.load_pem_private_key):
        with suppress(ValueError, UnsupportedAlgorithm, OSError):
            return signing_key(load(path.read_bytes(), passphrase))
    return None


def _unlock(path: Path, host: str, ask: Ask | None) -> paramiko.PKey | None:
    """Ask for the key's passphrase, and return the key, or None if it stays locked."""
    text = f"The key {path} is locked."
    for _ in range(PASSPHRASE_TRIES):
        question = Question(
            QuestionKind.SECRET,
            host,
            f"{text} Leave the passphrase empty to go on without this key.",
            (Prompt("Passphrase"),),
        )
        (passphrase,) = answers_to(question, ask)
        if not passphrase:
            break
        if key := _load(path, passphrase.encode()):
            return key
        text = f"That passphrase did not unlock {path}."
    return None
