"""Starts the relay in a bash that reads commands from a socket, by sending it the relay's code."""

import json
import re
import secrets
import socket
from contextlib import suppress
from functools import cache
from importlib.resources import files
from shlex import join, quote

from scheduler.model.errors import Unreachable
from scheduler.relay.messages import read_message

PACKAGE = "scheduler.relay.remote"
# Each module comes after those that it imports.
MODULES = (
    "event_loop",
    "frames",
    "multiplexer",
    "socket_directory",
    "scrollback",
    "environment",
    "shell",
    "viewers",
    "keyboard",
    "pty_host",
    "server",
)
# The system's own come first, because a user's environment may be deleted while a terminal runs.
PYTHONS = ("/usr/bin/python3", "/usr/libexec/platform-python", "python3")
NEEDS_PYTHON = "Terminals need Python 3.6 or later on the login node."
START_SECONDS = 30
MAX_BANNER_BYTES = 1024 * 1024

# This is what `ps` shows of the relay and of each pty host, so it is short and names Jobdeck.
_LOADER = "import sys; exec(eval(sys.stdin.readline())) # Jobdeck terminal"
_PROGRAM = """
if sys.version_info < (3, 6):
    sys.exit({needs_python!r})
import json, types
package = sys.modules[{package!r}] = types.ModuleType({package!r})
for name, source in json.loads({sources!r}):
    module = sys.modules[{package!r} + "." + name] = types.ModuleType({package!r} + "." + name)
    exec(compile(source, name + ".py", "exec"), vars(module))
    setattr(package, name, module)
package.server.main({mark!r})
"""


def launch(bash: socket.socket, python: str | None) -> str:
    """Start the relay with the first Python that is found, and return its machine's name."""
    mark = secrets.token_hex(8)
    candidates = join([python, *PYTHONS] if python else PYTHONS)
    script = (
        f"{{ exec 2>&1; for python in {candidates}; do "
        f'type -P "$python" >/dev/null && exec "$python" -I -S -c {quote(_LOADER)}; done; '
        f"echo {quote(NEEDS_PYTHON)}; exit; }}"
    )
    program = _PROGRAM.format(
        needs_python=NEEDS_PYTHON, package=PACKAGE, sources=_sources(), mark=mark
    )
    bash.settimeout(START_SECONDS)
    with suppress(OSError):  # Whatever has ended the stream has printed why.
        bash.sendall(f"{script}\n{program!a}\n".encode())
    _skip_banners(bash, mark.encode())
    return re.sub(r"[^\w.-]", "-", str(read_message(bash).get("node")), flags=re.ASCII)[:255]


@cache
def _sources() -> str:
    folder = files(PACKAGE)
    return json.dumps([(name, (folder / f"{name}.py").read_text("utf-8")) for name in MODULES])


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
