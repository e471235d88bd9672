"""Starts the relay in a bash that reads commands from a socket, by sending it the relay's code."""

import re
import secrets
import socket
from contextlib import suppress
from shlex import join, quote

from scheduler.model.errors import Unreachable
from scheduler.relay.messages import read_message
from scheduler.remote_programs import PYTHONS, pack

PACKAGE = "scheduler.relay.remote"
NEEDS_PYTHON = "Terminals and apps need Python 3.6 or later on the login node."
START_SECONDS = 30
MAX_BANNER_BYTES = 1024 * 1024

# This is what `ps` shows of the relay and of each pty host, so it is short and names Jobdeck.
_LOADER = "import sys; exec(eval(sys.stdin.readline())) # Jobdeck terminal"


def launch(bash: socket.socket, python: str | None) -> str:
    """Start the relay with the first Python that is found, and return its machine's name."""
    mark = secrets.token_hex(8)
    candidates = join([python, *PYTHONS] if python else PYTHONS)
    script = (
        f"{{ exec 2>&1; for python in {candidates}; do "
        f'type -P "$python" >/dev/null && exec "$python" -I -S -c {quote(_LOADER)}; done; '
        f"echo {quote(NEEDS_PYTHON)}; exit; }}"
    )
    program = pack(PACKAGE, "server", mark, NEEDS_PYTHON)
    bash.settimeout(START_SECONDS)
    with suppress(OSError):  # Whatever has ended the stream has printed why.
        bash.sendall(f"{script}\n{program!a}\n".encode())
    _skip_banners(bash, mark.encode())
    return re.sub(r"[^\w.-]", "-", str(read_message(bash).get("node")), flags=re.ASCII)[:255]


def _skip_banners(stream: socket.socket, mark: bytes) -> None:
    """Read up to the end of the mark, and no further."""
    seen = bytearray()
    with suppress(OSError):
        while len(seen) < MAX_BANNER_BYTES and (byte := stream.recv(1)):
            seen += byte
            if seen.endswith(mark):
                return
    words = seen[-500:].decode(errors="replace").strip()
    raise Unreachable(words or "The login node gave no answer.")
