"""The place where the app listens, and the checks that it is really the app that listens there."""

import os
import secrets
import socket
from contextlib import suppress
from typing import Dict, Set

from scheduler.app_host.remote import processes

# These are the values of a manifest's `listen`.
SOCKET = "socket"  # a Unix socket in a private directory
PORT = "port"  # a TCP port in a private network
TOKEN = "token"  # a TCP port on the node, at which the app demands a token

ANSWER_SECONDS = 10
MAX_PAGE_BYTES = 1024 * 1024


class Endpoint:
    def __init__(self, listen: str, private_directory: str) -> None:
        self.listen = listen
        self.token = secrets.token_hex(24) if listen == TOKEN else ""
        self._path = os.path.join(private_directory, "socket")
        self._token_file = os.path.join(private_directory, "token")
        self._port = 0
        self._own_listeners: Set[str] = set()

    def prepare(self) -> Dict[str, str]:
        """Choose where the app is to listen, and return the variables that tell its script."""
        if self.listen == SOCKET:
            return {"socket": self._path}
        with socket.socket() as probe:
            probe.bind(("", 0))
            self._port = probe.getsockname()[1]
        if self.listen == PORT:
            return {"port": str(self._port)}
        with open(self._token_file, "w") as file:
            file.write(self.token)
        return {"port": str(self._port), "token_file": self._token_file}

    def is_listening(self) -> bool:
        try:
            self.connect().close()
        except OSError:
            return False
        return True

    def is_taken_by_another(self) -> bool:
        """Tell whether a program that is not the app listens on the app's port."""
        if self.listen != TOKEN:
            return False
        listeners = processes.listeners_on(self._port)
        if not listeners <= self._own_listeners:
            self._own_listeners = processes.socket_inodes(processes.descendants()) & listeners
        return not listeners <= self._own_listeners

    def connect(self) -> socket.socket:
        if self.listen == SOCKET:
            return _connected(socket.AF_UNIX, self._path)
        try:
            connection = _connected(socket.AF_INET, ("127.0.0.1", self._port))
        except ConnectionRefusedError:  # For some programs, “localhost” is only this.
            connection = _connected(socket.AF_INET6, ("::1", self._port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The token must not go to a program that has taken the port while the app did not have it.
        if self.listen == TOKEN and (
            self.is_taken_by_another()
            or not self._own_listeners & processes.listeners_on(self._port)
        ):
            connection.close()
            raise ConnectionRefusedError("The port is not the app's.")
        return connection

    def get(self, path: str, with_token: bool = True) -> bytes:
        """Return the app's whole response to a GET, or as much of it as has come in time."""
        token = f"Authorization: Bearer {self.token}\r\n" if self.token and with_token else ""
        response = b""
        with suppress(OSError), self.connect() as connection:
            connection.settimeout(ANSWER_SECONDS)
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n{token}\r\n".encode())
            with connection.makefile("rb") as stream:
                response = stream.readline(MAX_PAGE_BYTES)
                response += stream.read(MAX_PAGE_BYTES)
        return response


def _connected(family: socket.AddressFamily, address: object) -> socket.socket:
    connection = socket.socket(family)
    try:
        connection.connect(address)  # type: ignore[arg-type]
    except OSError:
        connection.close()
        raise
    return connection
