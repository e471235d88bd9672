"""The one port of a session that the cluster's network reaches. Only the owner's portal passes."""

import hmac
import json
import os
import secrets
import socket
import subprocess
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Callable, Dict, List, Set

from scheduler.app_host.remote import handshake
from scheduler.app_host.remote.endpoint import Endpoint

HANDSHAKE_SECONDS = 30
# Anyone can connect, so the oldest connection that has proved nothing makes way for a new one.
MAX_UNPROVED = 100
CHUNK_BYTES = 256 * 1024


class Gateway:
    def __init__(self) -> None:
        self.used_at = time.monotonic()
        self.bytes_moved = 0
        self._secret = secrets.token_hex(32)
        self._listener = _listen()
        self._addresses = _own_addresses()
        self._unproved: OrderedDict[socket.socket, None] = OrderedDict()
        self._to_app: Set[socket.socket] = set()
        self._lock = threading.Lock()

    def description(self) -> Dict[str, Any]:
        return {
            "node": socket.gethostname(),
            "addresses": self._addresses,
            "port": self._listener.getsockname()[1],
            "secret": self._secret,
        }

    def start(self, endpoint: Endpoint, report: Callable[[], Dict[str, Any]]) -> None:
        self._report = report
        self.used_at = time.monotonic()
        threading.Thread(target=self._accept, args=[endpoint], daemon=True).start()

    def _accept(self, endpoint: Endpoint) -> None:
        while True:
            try:
                client = self._listener.accept()[0]
                with self._lock, suppress(OSError):
                    self._unproved[client] = None
                    if len(self._unproved) > MAX_UNPROVED:
                        self._unproved.popitem(last=False)[0].shutdown(socket.SHUT_RDWR)
                threading.Thread(target=self._serve, args=[client, endpoint], daemon=True).start()
            except (OSError, RuntimeError):  # There is no descriptor or thread to spare just now.
                time.sleep(0.1)

    def _serve(self, client: socket.socket, endpoint: Endpoint) -> None:
        with client, suppress(OSError):
            try:
                purpose = self._shake_hands(client)
            finally:
                with self._lock:
                    self._unproved.pop(client, None)
            if purpose == handshake.REPORT_USE:
                self.used_at = time.monotonic()
            elif purpose == handshake.ACTIVITY:
                report = dict(self._report(), is_connected=bool(self._to_app))
                client.sendall(json.dumps(report).encode() + b"\n")
            elif purpose == handshake.TO_APP:
                self._carry(client, endpoint)

    def _carry(self, client: socket.socket, endpoint: Endpoint) -> None:
        self._to_app.add(client)
        try:
            with endpoint.connect() as app:
                back = threading.Thread(target=self._copy, args=[app, client], daemon=True)
                back.start()
                self._copy(client, app)
                back.join()
        finally:
            self._to_app.remove(client)

    def _shake_hands(self, client: socket.socket) -> bytes:
        """Return the connection's purpose, or nothing if the other end lacks the secret."""
        client.settimeout(HANDSHAKE_SECONDS)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        nonces = os.urandom(handshake.NONCE_BYTES)
        client.sendall(nonces)
        nonces += _read(client, handshake.NONCE_BYTES)
        purpose = _read(client, 1)
        ends = handshake.ends_of(client.getpeername()[0], *client.getsockname()[:2])
        expected = handshake.proof(self._secret, b"portal", nonces, purpose, ends)
        if not hmac.compare_digest(_read(client, handshake.PROOF_BYTES), expected):
            return b""
        client.sendall(handshake.proof(self._secret, b"gateway", nonces, purpose, ends))
        client.settimeout(None)
        return purpose

    def _copy(self, source: socket.socket, target: socket.socket) -> None:
        buffer = memoryview(bytearray(CHUNK_BYTES))
        with suppress(OSError):
            for count in iter(lambda: source.recv_into(buffer), 0):
                self.bytes_moved += count
                target.sendall(buffer[:count])
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _read(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        piece = connection.recv(size - len(data))
        if not piece:
            raise ConnectionResetError
        data += piece
    return data


def _listen() -> socket.socket:
    """Listen on all of the node's addresses, at a port that the kernel chooses."""
    try:
        listener = socket.socket(socket.AF_INET6)
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listener.bind(("", 0))
    except OSError:  # IPv6 is turned off.
        listener = socket.socket()
        listener.bind(("", 0))
    listener.listen(128)
    return listener


def _own_addresses() -> List[str]:
    """Return the node's IP addresses, since its name may mean nothing on the login node."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(["hostname", "-I"], timeout=10).decode().split()
    with suppress(OSError):
        return [socket.gethostbyname(socket.gethostname())]
    return []
