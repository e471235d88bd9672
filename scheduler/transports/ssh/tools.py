"""Asks this machine about hosts. OpenSSH's own tools are the only exact readers of its files."""

import socket
import subprocess

from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

TIMEOUT_SECONDS = 20


def run(*argv: str) -> Reply:
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,  # It gets no terminal on which to prompt.
        )
    except FileNotFoundError:
        raise Unreachable(
            f"The program {argv[0]} was not found. Install the OpenSSH client on this machine."
        ) from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"{argv[0]} did not finish within {TIMEOUT_SECONDS} s.") from None
    return Reply(done.returncode, done.stdout, done.stderr)


def addresses_of(host: str) -> list[str]:
    return sorted({str(each[4][0]) for each in socket.getaddrinfo(host, None)})
