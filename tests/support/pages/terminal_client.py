"""A program's use of a terminal's WebSocket."""

import re
import secrets

import pytest
from websockets.exceptions import ConnectionClosed


class TerminalClient:
    def __init__(self, socket):
        self.socket = socket
        self.output = b""
        self._searched = 0

    def type(self, text):
        self.socket.send(text.encode())

    def expect(self, pattern):
        """Return the next match in the output. A text frame fails, as in a program."""
        while not (found := re.search(pattern.encode(), self.output[self._searched :])):
            try:
                self.output += self.socket.recv(60)
            except TimeoutError:
                pytest.fail(f"No {pattern!r} in {self.output[-1000:]}")
        self._searched += found.end()
        return found

    def ask(self, words):
        """Return what the shell expands the words to."""
        mark = secrets.token_hex(2)
        self.type(f'echo "{mark}<""{words}"">"\r')
        return self.expect(rf'{mark}<([^"<>\r\n]*)>\r')[1].decode()

    def wait_for_close(self):
        """Return the code and the reason with which the server closes the socket."""
        try:
            while True:
                self.output += self.socket.recv(60)
        except ConnectionClosed as closed:
            return closed.rcvd.code, closed.rcvd.reason
