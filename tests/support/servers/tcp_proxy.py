"""A TCP proxy on loopback, which stands for a load balancer or for a network that can fail."""

import queue
import socket
import threading
import time
from contextlib import suppress


class TcpProxy:
    """Passes each new connection to the next of `ports` in turn. With none, it refuses them."""

    def __init__(self, *ports, round_trip_seconds=0):
        self._delay = round_trip_seconds / 2
        self.ports = list(ports)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._silenced = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        """End the open connections, so that both sides notice."""
        open_now, self._sockets = self._sockets, []
        for each in open_now:
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Have the open connections lose all that is sent, so that neither side notices."""
        self._silenced.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    self.ports.append(port := self.ports.pop(0))
                    server = socket.create_connection(("127.0.0.1", port))
                except (IndexError, OSError):
                    client.close()
                    continue
                for pair in ((client, server), (server, client)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()
                self._sockets += [client, server]

    def _received(self, source):
        """Yield what arrives, each piece after the delay, without slowing the pieces behind it."""
        pieces = iter(lambda: source.recv(1024**2), b"")
        if not self._delay:
            yield from pieces
            return
        under_way = queue.SimpleQueue()

        def receive():
            with suppress(OSError):
                for piece in pieces:
                    under_way.put((time.monotonic() + self._delay, piece))
            under_way.put(None)

        threading.Thread(target=receive, daemon=True).start()
        for due, piece in iter(under_way.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            yield piece

    def _pass_on(self, source, target):
        with suppress(OSError):
            for data in self._received(source):
                if source not in self._silenced:
                    target.sendall(data)
        if source not in self._silenced:
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
