"""Runs commands as sshd would, each with its own input, output, errors and exit code.

The portal first reserves a stream for each of the three, and then asks for the command.
"""

import os
import signal
import socket
import subprocess
from typing import Dict, List, Tuple

from scheduler.relay.remote.frames import Message

_reserved: Dict[str, socket.socket] = {}


def reserve(request: Message) -> Tuple[Message, socket.socket]:
    ours, _reserved[request["name"]] = socket.socketpair()
    return {}, ours


def execute(request: Message) -> Tuple[Message, socket.socket]:
    """Start the command. Its exit code follows the answer as one byte, unless it is killed."""
    try:
        ours, status = socket.socketpair()
        with status:
            streams = [_reserved[name].fileno() for name in request["streams"]]
            if os.fork() == 0:
                try:
                    _run(request["command"], [*streams, status.fileno()])
                finally:
                    os._exit(0)
    finally:
        for name in set(request["streams"]):
            _reserved.pop(name).close()
    return {}, ours


def _run(command: str, descriptors: List[int]) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for standard, descriptor in enumerate(descriptors):
        os.dup2(descriptor, standard)
    os.closerange(4, min(os.sysconf("SC_OPEN_MAX"), 65536))
    # The home directory may be missing, and sshd then goes on without it too.
    code = subprocess.call(["bash", "--norc", "-p", "-c", "cd 2>/dev/null; " + command])
    if code >= 0:
        os.write(3, bytes([code]))
