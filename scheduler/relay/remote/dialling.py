"""Connects a stream to a TCP port in the cluster, without holding up the relay meanwhile."""

import errno
import os
import socket
from contextlib import suppress

from scheduler.relay.remote.frames import Message
from scheduler.relay.remote.multiplexer import Multiplexer

# The kernel then gives up after about seven seconds, on an address that a firewall hides.
SYN_RETRIES = 2


def dial(multiplexer: Multiplexer, number: int, request: Message) -> None:
    """Answer with the addresses of both ends once the connection stands."""
    address = request["address"]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    socket.inet_pton(family, address)  # Looking up a name would block.
    connection = socket.socket(family)
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    with suppress(AttributeError):  # Only Linux has it.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, SYN_RETRIES)

    def finish(error: int) -> None:
        multiplexer.loop.forget(connection.fileno())
        try:
            if error:
                raise OSError(error, os.strerror(error))
            ends = {"client": connection.getsockname()[0], "server": connection.getpeername()[0]}
        except OSError as failure:
            connection.close()
            multiplexer.answer(number, {"problem": failure.strerror})
        else:
            multiplexer.answer(number, ends, connection)

    error = connection.connect_ex((address, request["port"]))
    if error != errno.EINPROGRESS:
        finish(error)
        return
    multiplexer.loop.on_writable(
        connection.fileno(),
        lambda: finish(connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)),
    )
