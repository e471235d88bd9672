"""Carries the input and output of a command that runs on one of paramiko's channels."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import paramiko

from scheduler.relay.remote.kernel_buffers import socket_pair
from scheduler.transports.files import CHUNK_BYTES
from scheduler.transports.ssh.paramiko_client.connection import NETWORK_ERRORS, EncryptedConnection

PACKET_BYTES = 32 * 1024
STREAM_CHUNK_BYTES = 256 * 1024
NO_EXIT_STATUS = -1
END_SECONDS = 2


class ParamikoChannel:
    def __init__(self, connection: EncryptedConnection, channel: paramiko.Channel) -> None:
        self.errors = bytearray()
        self._connection = connection
        self._channel = channel
        self._is_cut = False
        # The streams share one window, so leaving either unread would stop the other.
        self._arrived = threading.Event()
        channel.in_buffer.set_event(self._arrived)
        channel.in_stderr_buffer.set_event(self._arrived)

    def send(self, data: memoryview, seconds: float) -> int:
        self._channel.settimeout(seconds)
        try:
            return self._channel.send(bytes(data[:PACKET_BYTES]))
        except TimeoutError:
            raise
        except NETWORK_ERRORS:
            return 0

    def end_input(self) -> None:
        with suppress(*NETWORK_ERRORS):
            self._channel.shutdown_write()

    def receive(self, seconds: float) -> bytes:
        channel = self._channel
        deadline = time.monotonic() + seconds
        while (seconds := deadline - time.monotonic()) > 0:
            self._arrived.clear()
            ended = channel.eof_received or channel.closed
            try:
                if channel.recv_stderr_ready():
                    self.errors += channel.recv_stderr(CHUNK_BYTES)
                elif channel.recv_ready():
                    return channel.recv(CHUNK_BYTES)
                elif ended:
                    return b""
                else:
                    self._arrived.wait(seconds)
            except NETWORK_ERRORS:
                # What was read is lost, so an exit code must not make the output look whole.
                self._is_cut = True
                return b""
        raise TimeoutError

    def exit_code(self, seconds: float) -> int | None:
        if not self._channel.status_event.wait(seconds):
            raise TimeoutError
        code = self._channel.exit_status
        is_whole = self._channel.eof_received and not self._is_cut
        return code if is_whole and code != NO_EXIT_STATUS else None

    def as_socket(self, on_end: Callable[[], object]) -> socket.socket:
        ours, theirs = socket_pair()
        threading.Thread(
            target=self._send_from, args=[theirs, on_end], name="ssh-stream", daemon=True
        ).start()
        return ours

    def close(self) -> None:
        self._connection.close_channel(self._channel)

    def _send_from(self, stream: socket.socket, on_end: Callable[[], object]) -> None:
        receiver = threading.Thread(target=self._receive_into, args=[stream], daemon=True)
        with stream:
            receiver.start()
            with suppress(*NETWORK_ERRORS):
                while data := stream.recv(STREAM_CHUNK_BYTES):
                    for start in range(0, len(data), PACKET_BYTES):
                        self._channel.sendall(data[start : start + PACKET_BYTES])
                self._channel.shutdown_write()
            receiver.join(END_SECONDS)
            on_end()

    def _receive_into(self, stream: socket.socket) -> None:
        with suppress(*NETWORK_ERRORS):
            while data := self._channel.recv(STREAM_CHUNK_BYTES):
                stream.sendall(data)
        with suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)
