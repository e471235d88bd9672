"""Runs a bash on an SSH channel for as long as it is wanted, and connects it to a local socket."""

import socket
import threading
from contextlib import ExitStack, suppress

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.network.hop import NETWORK_ERRORS
from scheduler.transports.ssh.remote_process import PACKET_BYTES

CHUNK_BYTES = 256 * 1024
END_SECONDS = 2


def open_bash(channel: paramiko.Channel, host: str, loan: ExitStack) -> socket.socket:
    """Return a socket that is the input and output of bash. `loan` is closed when either ends."""
    try:
        channel.exec_command("exec bash --norc -s")
    except NETWORK_ERRORS:
        raise Unreachable(f"The connection to {host} was lost.") from None
    ours, theirs = socket.socketpair()
    arguments = [channel, theirs, loan.pop_all()]
    threading.Thread(target=_send, args=arguments, name=f"ssh-stream {host}", daemon=True).start()
    return ours


def _send(channel: paramiko.Channel, stream: socket.socket, loan: ExitStack) -> None:
    receiver = threading.Thread(target=_receive, args=[channel, stream], daemon=True)
    with stream, loan:
        receiver.start()
        with suppress(*NETWORK_ERRORS):
            while data := stream.recv(CHUNK_BYTES):
                for start in range(0, len(data), PACKET_BYTES):
                    channel.sendall(data[start : start + PACKET_BYTES])
            channel.shutdown_write()
        receiver.join(END_SECONDS)


def _receive(channel: paramiko.Channel, stream: socket.socket) -> None:
    with suppress(*NETWORK_ERRORS):
        while data := channel.recv(CHUNK_BYTES):
            stream.sendall(data)
    with suppress(OSError):
        stream.shutdown(socket.SHUT_RDWR)
