import json
import re
import secrets
from contextlib import ExitStack, suppress

import pytest

from scheduler import terminals
from scheduler.model.errors import ClusterError
from scheduler.relay.remote import frames
from scheduler.transports.local import LocalTransport
from tests.scheduler.transports.conftest import (  # noqa: F401
    account,
    authority,
    shared_key,
    shared_logins,
    shared_sshd,
    shell,
)


class Viewer:
    """A connection to a pty host, which reads only while a test waits for something."""

    def __init__(self, transport, address, name="", offset=None):
        self.socket = terminals.connect(transport, address)
        self.socket.settimeout(60)
        self._file = self.socket.makefile("rb")
        self.output = bytearray()
        self.messages = []
        self._searched = 0
        self.tell(type="attach", viewer=name, offset=offset)

    def tell(self, **message):
        self.socket.sendall(frames.message_frame(message))

    def type(self, keys):
        self.socket.sendall(
            frames.frame(frames.DATA, keys.encode() if isinstance(keys, str) else keys)
        )

    def read(self):
        header = self._file.read(frames.HEADER.size)
        if not header:
            raise EOFError(bytes(self.output[-1000:]))
        kind, _, length = frames.HEADER.unpack(header)
        payload = self._file.read(length)
        if kind == frames.DATA:
            self.output += payload
        else:
            self.messages.append(json.loads(payload))

    def expect(self, pattern):
        """Return the next match in the output."""
        wanted = re.compile(pattern.encode() if isinstance(pattern, str) else pattern)
        while not (found := wanted.search(bytes(self.output[self._searched :]))):
            self._searched = max(self._searched, len(self.output) - 5000)
            try:
                self.read()
            except TimeoutError:
                pytest.fail(f"No {pattern!r} in {bytes(self.output[-1000:])}")
        self._searched += found.end()
        return found

    def ask(self, words):
        """Return what the shell expands the words to."""
        mark = secrets.token_hex(2)
        self.type(f'echo "{mark}<""{words}"">"\r')
        return self.expect(rf'{mark}<([^"<>\r\n]*)>\r\n')[1].decode(errors="surrogateescape")

    def message_with(self, key):
        while not (found := [each for each in self.messages if key in each]):
            self.read()
        return found[-1]

    def close(self):
        self._file.close()
        self.socket.close()


class OpenTerminal:
    def __init__(self, transport, cleanup, **request):
        self.transport, self._cleanup = transport, cleanup
        node = terminals.node_for_new_terminal(transport)
        self.address = terminals.Address(node, secrets.token_hex(12))
        # A shell that saved its history as it ends would race with the removal of its home.
        defaults = {"idle_seconds": 600, "variables": {"HISTFILE": "/dev/null"}}
        terminals.start(transport, self.address, terminals.Request(**defaults | request))
        cleanup.callback(self._close_if_open)

    def attach(self, **options):
        viewer = Viewer(self.transport, self.address, **options)
        self._cleanup.callback(viewer.close)
        return viewer

    def status(self):
        return terminals.status(self.transport, self.address)

    def _close_if_open(self):
        with suppress(ClusterError):
            terminals.close(self.transport, self.address)


@pytest.fixture
def open_terminal():
    """Takes a transport and the fields of a `Request`. Name it after the transport's fixture."""
    with ExitStack() as cleanup:
        yield lambda transport, **request: OpenTerminal(transport, cleanup, **request)


@pytest.fixture
def local(tmp_path, monkeypatch):
    """A transport to this machine, for an account with bash and an empty home."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/bash")
    return LocalTransport()
