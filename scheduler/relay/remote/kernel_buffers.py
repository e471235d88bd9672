"""Enlarges the kernel's buffers on the way of a stream, so that a download takes fewer turns."""

import fcntl
import socket
from contextlib import suppress
from typing import Tuple

BUFFER_BYTES = 1024 * 1024  # The kernel may allow less, and uses only what is needed.
F_SETPIPE_SZ = 1031  # Python names it only since 3.10.


def socket_pair() -> Tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
    return pair


def enlarge_pipe(fd: int) -> None:
    with suppress(OSError):  # It is no pipe, or the system is not Linux.
        fcntl.fcntl(fd, F_SETPIPE_SZ, BUFFER_BYTES)
