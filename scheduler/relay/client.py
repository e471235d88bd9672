"""The portal's end of a relay, which gives out an ordinary socket for each stream."""

import itertools
import socket
import threading
import time
from contextlib import suppress

from scheduler.model.errors import Refused, Unreachable
from scheduler.relay.launch import launch
from scheduler.relay.messages import LOST, read_message
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import Message
from scheduler.relay.remote.kernel_buffers import socket_pair
from scheduler.relay.remote.multiplexer import Multiplexer

ANSWER_SECONDS = 30
UNUSED_SECONDS = 120


class Relay:
    """Starts a relay in `bash`. One thread serves its streams, and ends it when it is unused."""

    def __init__(self, bash: socket.socket, python: str | None = None) -> None:
        try:
            self.node = launch(bash, python)
        except BaseException:
            bash.close()
            raise
        self.is_open = True
        self.started_at = time.monotonic()
        self._link = bash
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()  # It guards `is_open` and the requests.
        self._requests: list[tuple[Message, socket.socket]] = []
        self._wake_reader, self._wake_writer = socket.socketpair()
        threading.Thread(target=self._serve, name=f"relay {self.node}", daemon=True).start()

    def open(self, request: Message) -> tuple[Message, socket.socket]:
        """Send a request to the relay. Return its answer, and the stream that follows it."""
        ours = self.send(request)
        try:
            ours.settimeout(ANSWER_SECONDS)
            answer = read_message(ours)
            if "problem" in answer:
                raise Refused(f"{self.node} refused: {answer['problem']}")
        except BaseException:
            ours.close()
            raise
        return answer, ours

    def send(self, request: Message) -> socket.socket:
        """Do as `open` does without waiting. The answer is the first frame on the socket."""
        with self._lock:
            if not self.is_open:
                raise Unreachable(LOST)
            ours, theirs = socket_pair()
            self._requests.append((request, theirs))
            self._wake_writer.send(b"!")
        return ours

    def close(self) -> None:
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        loop = EventLoop()
        multiplexer = Multiplexer(loop, self._link.fileno(), self._link.fileno())
        loop.on_readable(self._wake_reader.fileno(), lambda: self._send_requests(multiplexer))
        used_at = time.monotonic()
        try:
            while multiplexer.is_connected and self.is_open:
                had_streams = bool(multiplexer.streams)
                loop.run_once(None if had_streams else UNUSED_SECONDS)
                if had_streams or multiplexer.streams:
                    used_at = time.monotonic()
                elif time.monotonic() - used_at >= UNUSED_SECONDS:
                    with self._lock:
                        self.is_open = bool(self._requests)
        finally:
            with self._lock:
                self.is_open = False
            multiplexer.close_streams()
            unsent = [end for _, end in self._requests]
            for each in (*unsent, self._wake_reader, self._wake_writer, self._link):
                each.close()
            loop.close()

    def _send_requests(self, multiplexer: Multiplexer) -> None:
        self._wake_reader.recv(4096)
        with self._lock:
            requests, self._requests = self._requests, []
        for request, end in requests:
            multiplexer.request(next(self._numbers), request, end)
