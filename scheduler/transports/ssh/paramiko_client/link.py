"""Connects to a server whose host key is known, and opens channels once it has logged in."""

import socket
from contextlib import suppress
from pathlib import Path

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import tools
from scheduler.transports.ssh.links.base import CONNECT_SECONDS, MAX_CHANNELS, Channel
from scheduler.transports.ssh.paramiko_client.channel import ParamikoChannel
from scheduler.transports.ssh.paramiko_client.connection import (
    NETWORK_ERRORS,
    EncryptedConnection,
    TimeoutSocket,
)
from scheduler.transports.ssh.paramiko_client.known_hosts import KnownHost


class ParamikoLink:
    """The caller logs in on `connection`. An `address_number` picks one of the host's addresses."""

    def __init__(
        self, host: str, port: int, known_hosts: Path, address_number: int | None = None
    ) -> None:
        known = KnownHost(host, port, known_hosts)
        try:
            address = host
            if address_number is not None:
                addresses = tools.addresses_of(host)
                address = addresses[address_number % len(addresses)]
            stream = socket.create_connection((address, port), CONNECT_SECONDS)
        except (OSError, UnicodeError) as error:
            raise _no_connection(host, port, error) from error
        self.connection = EncryptedConnection(TimeoutSocket(stream), known.algorithms())
        try:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connection.start_client(timeout=CONNECT_SECONDS)
            if not self.connection.initial_kex_done:
                raise TimeoutError(f"no answer within {CONNECT_SECONDS} s")
            known.require(self.connection.get_remote_server_key())
        except BaseException as error:
            self.close()
            if isinstance(error, (*NETWORK_ERRORS, UnicodeError)):
                raise _no_connection(host, port, error) from error
            raise

    @property
    def alive(self) -> bool:
        return self.connection.is_active()

    def limit_silence(self, seconds: float) -> None:
        """Fail if the server is silent for this long. The caller must `ping` more often."""
        self.connection.timeout_socket.limit_silence(seconds)

    def ping(self) -> None:
        with suppress(*NETWORK_ERRORS):
            self.connection.global_request("keepalive@openssh.com")

    def count_channels(self) -> int:
        """A session that runs nothing costs sshd no process."""
        sessions: list[paramiko.Channel] = []
        while len(sessions) < MAX_CHANNELS and (session := self._open_session(CONNECT_SECONDS)):
            sessions.append(session)
        for session in sessions:
            self.connection.close_channel(session)
        return len(sessions)

    def open_channel(self, command: str, seconds: float, *, lasting: bool) -> Channel | None:
        if not (session := self._open_session(seconds)):
            return None
        try:
            session.exec_command(command)
        except NETWORK_ERRORS:
            self.connection.close_channel(session)
            return None
        return ParamikoChannel(self.connection, session)

    def close(self) -> None:
        self.connection.close()
        self.connection.timeout_socket.close()

    def _open_session(self, seconds: float) -> paramiko.Channel | None:
        try:
            return self.connection.open_session(timeout=seconds)
        except NETWORK_ERRORS:
            return None


def _no_connection(host: str, port: int, error: BaseException) -> Unreachable:
    reason = getattr(error, "strerror", None) or str(error) or "it hung up"
    return Unreachable(
        f"Could not connect to {host}, port {port}: {reason}. "
        "Check the address and your network or VPN."
    )
