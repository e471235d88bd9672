"""Runs OpenSSH's own tools, which are the only exact readers of its files."""

import base64
import os
import subprocess
from pathlib import Path

from paramiko.pkey import PublicBlob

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


def is_file(path: Path) -> bool:
    """Tell whether a file exists.

    Unlike `Path.is_file`, this never raises for a closed directory.
    """
    return os.path.isfile(path)


def line_of(blob: PublicBlob) -> bytes:
    """Return a key or a certificate as it is written in a .pub file."""
    return blob.key_type.encode() + b" " + base64.b64encode(blob.key_blob)
