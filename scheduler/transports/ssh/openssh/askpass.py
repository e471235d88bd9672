"""Receives the prompts of an ssh that has no terminal, through `askpass.sh`."""

import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PROGRAM = Path(__file__).with_name("askpass.sh")
READ_SECONDS = 10


class Askpass:
    """Listens in `directory`, which must be private, until it is closed."""

    def __init__(self, directory: Path) -> None:
        self._path = str(directory / "askpass")
        self._listener = socket.create_server(self._path, family=socket.AF_UNIX)

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        return {
            "DISPLAY": "",  # Before version 8.4, ssh uses SSH_ASKPASS only if this is set.
            **inherited,
            "SSH_ASKPASS": str(PROGRAM),
            "SSH_ASKPASS_REQUIRE": "force",
            "JOBDECK_PYTHON": sys.executable,
            "JOBDECK_ASKPASS_SOCKET": self._path,
        }

    def serve(self, seconds: float, answer: Callable[[str, str], str]) -> bool:
        """Answer a prompt if one comes in time, and tell whether it did.

        `answer` gets ssh's hint of the prompt's kind, and the prompt.
        """
        self._listener.settimeout(seconds)
        try:
            program, _ = self._listener.accept()
        except TimeoutError:
            return False
        with program, program.makefile("rb") as request, suppress(OSError):
            program.settimeout(READ_SECONDS)
            hint, _, prompt = request.read().decode(errors="replace").partition("\n")
            if prompt:  # ssh ends the program of a notice that is no longer needed.
                program.sendall(f"{answer(hint, prompt)}\n".encode())
        return True

    def close(self) -> None:
        self._listener.close()
