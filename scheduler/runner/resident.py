"""Answers one command after another for a portal, which spares it a start of Python for each poll.

    python -m scheduler.runner.resident DESCRIPTOR

The descriptor is a socket. `scheduler.transports.resident_programs` describes what is said on it.
Nothing is remembered between commands, and no job depends on this process.
"""

import io
import marshal
import os
import select
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress

from scheduler.runner import program
from scheduler.runner.__main__ import main

MAX_IDLE_SECONDS = 300


def answer_commands(descriptor: int) -> None:
    """Answer until the other end is closed, or has been silent for long."""
    with open(descriptor, "rb") as requests, open(descriptor, "wb", closefd=False) as replies:
        waiting = select.poll()
        waiting.register(descriptor, select.POLLIN)
        while waiting.poll(MAX_IDLE_SECONDS * 1000) and requests.peek():
            argv = list(map(os.fsdecode, marshal.load(requests)))
            marshal.dump(_run(argv), replies)
            replies.flush()
            _reap_supervisors()


def _run(argv: list[str]) -> tuple[int, bytes, bytes]:
    output, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(output), redirect_stderr(errors):
        exit_code = main(argv[argv.index(program.MODULE) + 1 :])
    encoding = sys.stderr.encoding
    return (
        exit_code,
        output.getvalue().encode(encoding),
        errors.getvalue().encode(encoding, "backslashreplace"),
    )


def _reap_supervisors() -> None:
    """Wait for the supervisors that commands have started here, and that have since ended."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    answer_commands(int(sys.argv[1]))
    os._exit(0)  # Python's own shutdown takes as long as several commands.
