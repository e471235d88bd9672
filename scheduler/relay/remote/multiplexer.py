"""Carries the bytes of many sockets over one connection. Both ends of a relay run this code.

Each stream has a window of its own, so a socket that nobody reads holds up no other, and neither
end buffers more than the window for it.
"""

import json
import socket
from typing import Callable, Dict, Optional

from scheduler.relay.remote import frames
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import FrameReader, Message, Writer

WINDOW_BYTES = 1024 * 1024
MAX_UNSENT_BYTES = 16 * 1024 * 1024


class Multiplexer:
    """One end of the connection. `on_request` is called when the other end opens a stream."""

    def __init__(
        self,
        loop: EventLoop,
        read_fd: int,
        write_fd: int,
        on_request: Optional[Callable[[int, Message], None]] = None,
    ) -> None:
        self.loop = loop
        self.streams: Dict[int, _Stream] = {}
        self.is_connected = True
        self._on_request = on_request
        self._writer = Writer(loop, write_fd)
        FrameReader(loop, read_fd, self._receive, self._disconnect)

    def request(self, number: int, request: Message, end: socket.socket) -> None:
        """Open a stream. The socket gets the other end's answer as a frame, and then any data."""
        self._writer.write(frames.message_frame(request, number))
        self.streams[number] = _Stream(self, number, end)

    def answer(self, number: int, answer: Message, end: Optional[socket.socket] = None) -> None:
        """Answer a request, and connect its stream to the socket or else close it."""
        self.send(frames.DATA, frames.message_frame(answer), number)
        if end:
            self.streams[number] = _Stream(self, number, end)
        else:
            self.send(frames.CLOSE, b"", number)

    def send(self, kind: int, payload: bytes, number: int) -> None:
        self._writer.write(frames.HEADER.pack(kind, number, len(payload)), payload)
        # Only an end that gives credit for what it has not read can cause this.
        if len(self._writer.unsent) > MAX_UNSENT_BYTES + len(self.streams) * WINDOW_BYTES:
            self._disconnect()

    def close_streams(self) -> None:
        for stream in list(self.streams.values()):
            stream.close()

    def _receive(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.MESSAGE:
            if self._on_request:
                self._on_request(number, json.loads(payload))
        elif number in self.streams:
            self.streams[number].receive(kind, payload)

    def _disconnect(self) -> None:
        self.is_connected = False


class _Stream:
    def __init__(self, multiplexer: Multiplexer, number: int, end: socket.socket) -> None:
        self._multiplexer = multiplexer
        self._loop = multiplexer.loop
        self._number = number
        self._socket = end
        self._writer = Writer(self._loop, end.fileno(), self._on_written)
        self._credit = WINDOW_BYTES  # how much this end may still send
        self._uncredited = 0  # how much it has passed on without telling the other end
        self._is_closing = False
        self._loop.on_readable(end.fileno(), self._read)

    def receive(self, kind: int, payload: bytes) -> None:
        if kind == frames.DATA:
            self._writer.write(payload)
            # The code on the login node is under the user's control, so it is not trusted.
            if len(self._writer.unsent) > 2 * WINDOW_BYTES:
                self.close()
        elif kind == frames.CREDIT:
            self._credit += int(payload)
            self._loop.on_readable(self._socket.fileno(), self._read)
        elif self._writer.unsent:
            self._is_closing = True
        else:
            self.close()

    def close(self) -> None:
        del self._multiplexer.streams[self._number]
        self._loop.forget(self._socket.fileno())
        self._socket.close()

    def _read(self) -> None:
        data = frames.read(self._socket.fileno(), min(self._credit, frames.READ_BYTES))
        if data:
            self._multiplexer.send(frames.DATA, data, self._number)
            self._credit -= len(data)
            if not self._credit:
                self._loop.on_readable(self._socket.fileno(), None)
        elif data is not None:
            self._multiplexer.send(frames.CLOSE, b"", self._number)
            self.close()

    def _on_written(self, count: int) -> None:
        self._uncredited += count
        if self._is_closing:
            if not self._writer.unsent:
                self.close()
        elif self._uncredited >= WINDOW_BYTES // 4:
            self._multiplexer.send(frames.CREDIT, b"%d" % self._uncredited, self._number)
            self._uncredited = 0
