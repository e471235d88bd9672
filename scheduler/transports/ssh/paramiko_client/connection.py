"""Adapts paramiko's connection to one server, so that threads can share it for hours."""

import logging
import math
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import paramiko
from paramiko.common import MSG_CHANNEL_CLOSE, MSG_CHANNEL_FAILURE, cMSG_CHANNEL_CLOSE

NETWORK_ERRORS = (paramiko.SSHException, OSError, EOFError)
CIPHERS = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr", "aes256-ctr")
READ_AHEAD_BYTES = 120 * 1024  # malloc would map a larger buffer anew for each read.
MAX_PACKET_BYTES = 128 * 1024

# paramiko logs a traceback for each failure that it also raises.
PARAMIKO_LOG = "paramiko.jobdeck"
logging.getLogger(PARAMIKO_LOG).setLevel(logging.CRITICAL)


class TimeoutSocket:
    """A socket that fails once the other end has been silent for too long.

    Several of paramiko's calls wait without a limit. They all end when its socket does.
    """

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._read_ahead = memoryview(b"")
        self._last_received = 0.0
        self._silence_seconds = math.inf
        self._closed = False  # paramiko reads this attribute.

    def limit_silence(self, seconds: float) -> None:
        self._last_received = time.monotonic()
        self._silence_seconds = seconds

    def recv(self, size: int) -> bytes:
        """paramiko asks twice for each packet, so many packets are read ahead at once."""
        if not self._read_ahead:
            try:
                self._read_ahead = memoryview(self._stream.recv(READ_AHEAD_BYTES))
            except TimeoutError:
                self._check_silence()
                raise
            self._last_received = time.monotonic()
        data, self._read_ahead = self._read_ahead[:size], self._read_ahead[size:]
        return bytes(data)

    def send(self, data: bytes) -> int:
        try:
            return self._stream.send(data)
        except TimeoutError:
            self._check_silence()
            raise

    def settimeout(self, seconds: float) -> None:
        self._stream.settimeout(seconds)

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # Unlike closing, this wakes the thread that is reading.
            self._stream.shutdown(socket.SHUT_RDWR)
        self._stream.close()

    def _check_silence(self) -> None:
        if time.monotonic() - self._last_received > self._silence_seconds:
            raise EOFError


class EncryptedConnection(paramiko.Transport):
    """The connection to one server, before and after the login."""

    # paramiko's thread would wake ten times a second, which adds up over a site's many users.
    _active_check_timeout = 1

    def __init__(self, timeout_socket: TimeoutSocket, host_key_algorithms: Sequence[str]) -> None:
        super().__init__(
            cast(socket.socket, timeout_socket), default_max_packet_size=MAX_PACKET_BYTES
        )
        self.timeout_socket = timeout_socket
        self._host_key_algorithms = tuple(host_key_algorithms)
        self.set_log_channel(PARAMIKO_LOG)
        self.get_security_options().ciphers = CIPHERS
        # paramiko renews keys every 512 MiB, and deadlocks if it must answer the server at that
        # moment. This is OpenSSH's own interval for AES.
        self.packetizer.REKEY_BYTES = 2**36
        # paramiko's thread would confirm the end of a channel at once. The confirmation can
        # overtake the last packet from the thread that uses the channel, and sshd then drops the
        # whole connection.
        self._channel_handler_table: dict[int, object] = {
            **self._channel_handler_table,
            MSG_CHANNEL_CLOSE: _mark_closed,
            MSG_CHANNEL_FAILURE: _mark_closed,
        }

    @property
    def preferred_keys(self) -> Sequence[str]:
        # paramiko's own list always has certificates last, where they are never chosen.
        return self._host_key_algorithms

    def close_channel(self, channel: paramiko.Channel) -> None:
        """Close a channel. Its user must call this exactly once, even if the server ended it."""
        _mark_closed(channel)
        message = paramiko.Message()
        message.add_byte(cMSG_CHANNEL_CLOSE)
        message.add_int(channel.remote_chanid)
        with suppress(*NETWORK_ERRORS):
            self._send_user_message(message)  # type: ignore[attr-defined]


def _mark_closed(channel: paramiko.Channel, message: paramiko.Message | None = None) -> None:
    with channel.lock:
        channel._set_closed()  # type: ignore[attr-defined]
