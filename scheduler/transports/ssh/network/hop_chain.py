"""Reaches a server through a socket or a ProxyCommand, and then through any jump hosts."""

import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import LoginRefused
from scheduler.transports.ssh.network.hop import NETWORK_ERRORS, Hop, TimeoutSocket

CONNECT_SECONDS = 15


class HopChain:
    """The connections from this machine to a server, each tunnelled through the one before.

    With an `address_number`, only that one of the first server's addresses is tried.
    """

    def __init__(self, address_number: int | None = None) -> None:
        self._address_number = address_number
        self._hops: list[Hop] = []
        self._proxy = ExitStack()

    @property
    def alive(self) -> bool:
        return all(hop.is_active() for hop in self._hops)

    def extend(
        self, host: str, port: int, host_key_algorithms: Sequence[str], proxy_command: str = ""
    ) -> Hop:
        """Connect to one more server, through the last. The caller checks its key and logs in."""
        error_output: IO[bytes] | None = None
        try:
            stream: socket.socket | paramiko.Channel
            if self._hops:
                stream = self._hops[-1].open_channel(
                    "direct-tcpip", (host, port), ("127.0.0.1", 0), timeout=CONNECT_SECONDS
                )
            elif proxy_command:
                stream, error_output = self._start_proxy(proxy_command)
            else:
                stream = socket.create_connection((self._address_of(host), port), CONNECT_SECONDS)
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            hop = Hop(TimeoutSocket(stream), host_key_algorithms)
            self._hops.append(hop)
            hop.start_client(timeout=CONNECT_SECONDS)
            if not hop.initial_kex_done:
                raise TimeoutError(f"no answer within {CONNECT_SECONDS} s")
        except (*NETWORK_ERRORS, UnicodeError) as error:
            if error_output:
                raise _proxy_failure(host, error_output) from error
            reason = getattr(error, "strerror", None) or str(error) or "it hung up"
            raise Unreachable(
                f"Could not connect to {host}, port {port}: {reason}. "
                "Check the address and your network or VPN."
            ) from error
        return hop

    def limit_silence(self, seconds: float) -> None:
        """Fail if a server is silent for this long. The caller must `ping` more often."""
        for hop in self._hops:
            hop.timeout_socket.limit_silence(seconds)

    def ping(self) -> None:
        with suppress(*NETWORK_ERRORS):
            self._hops[-1].global_request("keepalive@openssh.com")

    def open_channel(self, timeout_seconds: float) -> paramiko.Channel | None:
        """Open a channel to the last server, or return None if it refuses or is unreachable."""
        try:
            return self._hops[-1].open_session(timeout=timeout_seconds)
        except NETWORK_ERRORS:
            return None

    def close_channel(self, channel: paramiko.Channel) -> None:
        self._hops[-1].close_channel(channel)

    def close(self) -> None:
        # The nearest hop is closed first, because closing a tunnel means writing to it, which can
        # block.
        for hop in self._hops:
            hop.close()
            hop.timeout_socket.close()
        self._proxy.close()

    def _address_of(self, host: str) -> str:
        if self._address_number is None:
            return host
        addresses = sorted({str(each[4][0]) for each in socket.getaddrinfo(host, None)})
        return addresses[self._address_number % len(addresses)]

    def _start_proxy(self, command: str) -> tuple[socket.socket, IO[bytes]]:
        """Start a ProxyCommand, and return its socket and the file that gets its errors.

        paramiko's own ProxyCommand uses no shell, and spins when the command ends.
        """
        error_output = self._proxy.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                ["/bin/sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=error_output,
                env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
                start_new_session=True,  # It gets no terminal on which to prompt.
            )
        self._proxy.callback(_kill_process_group, process)
        return ours, error_output


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _proxy_failure(host: str, error_output: IO[bytes]) -> Unreachable:
    error_output.seek(0)
    words = error_output.read().decode(errors="replace").strip()[-1000:]
    message = f"The ProxyCommand for {host} failed: {words or 'it gave no reason.'}"
    if "Permission denied (" in words:
        return LoginRefused(f"{message} If it needs a password or a code, use ProxyJump instead.")
    return Unreachable(message)
