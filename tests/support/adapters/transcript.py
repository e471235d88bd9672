"""A stand-in for a transport's `run`: the commands that are expected, and their replies."""

import posixpath
from collections import deque

from scheduler.model.commands import Reply


class Transcript:
    def __init__(self):
        self.commands = []
        self._expected = deque()

    def expect(self, program, stdout=b"", stderr=b"", exit_code=0, *, raises=None):
        """Add an exchange. `stdout` may be a function of the command, for random separators."""
        self._expected.append((program, stdout, stderr, exit_code, raises))

    def run(self, command):
        assert self._expected, f"unexpected command: {command}"
        program, stdout, stderr, exit_code, raises = self._expected.popleft()
        assert program in map(posixpath.basename, command.argv), f"not {program}: {command}"
        self.commands.append(command)
        if raises:
            raise raises
        if callable(stdout):
            stdout = stdout(command)
        return Reply(exit_code, _bytes(stdout), _bytes(stderr))

    def assert_finished(self):
        assert not self._expected, f"never run: {[each[0] for each in self._expected]}"


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
