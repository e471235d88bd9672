"""The frames that the relay and the pty hosts exchange with the portal.

A pty host outlives the portal that started it. So every later release must still speak this format,
and understand the messages in `pty_host`.
"""

import json
import os
import struct
from typing import Any, Callable, Dict, Optional, Union

from scheduler.relay.remote.event_loop import Callback, EventLoop

HEADER = struct.Struct("!BII")  # the frame's kind, its stream's number and its payload's length
MAX_PAYLOAD_BYTES = 4 * 1024 * 1024
READ_BYTES = 256 * 1024

DATA = 1
MESSAGE = 2  # The payload is a JSON object.
CREDIT = 3  # The payload is the number of further bytes that may be sent on the stream.
CLOSE = 4

Message = Dict[str, Any]
Buffer = Union[bytes, memoryview]


def frame(kind: int, payload: bytes = b"", stream: int = 0) -> bytes:
    return HEADER.pack(kind, stream, len(payload)) + payload


def message_frame(message: Message, stream: int = 0) -> bytes:
    return frame(MESSAGE, json.dumps(message).encode(), stream)


class Writer:
    """Writes to a descriptor without blocking, and keeps what does not fit yet.

    `on_written` is told how many bytes have left. They are dropped if the reader has gone.
    """

    def __init__(
        self, loop: EventLoop, fd: int, on_written: Optional[Callable[[int], None]] = None
    ) -> None:
        os.set_blocking(fd, False)
        self.unsent = bytearray()
        self._loop = loop
        self._fd = fd
        self._on_written = on_written

    def write(self, *pieces: Buffer) -> None:
        """Only what does not fit is copied, and the caller may then reuse its buffers."""
        was_waiting = bool(self.unsent)
        skip = count = 0 if was_waiting else self._write(*pieces)
        for piece in pieces:
            self.unsent += piece[skip:]
            skip = max(0, skip - len(piece))
        if not was_waiting:
            self._after_writing(count)

    def _flush(self) -> None:
        count = self._write(memoryview(self.unsent))
        del self.unsent[:count]
        self._after_writing(count)

    def _write(self, *pieces: Buffer) -> int:
        try:
            return os.writev(self._fd, pieces)
        except BlockingIOError:
            return 0
        except OSError:
            return sum(map(len, pieces))

    def _after_writing(self, count: int) -> None:
        self._loop.on_writable(self._fd, self._flush if self.unsent else None)
        if count and self._on_written:
            self._on_written(count)


class FrameReader:
    """Reads a descriptor, and passes the kind, stream and payload of each frame to `on_frame`."""

    def __init__(
        self,
        loop: EventLoop,
        fd: int,
        on_frame: Callable[[int, int, bytes], None],
        on_end: Callback,
    ) -> None:
        os.set_blocking(fd, False)
        self._loop = loop
        self._fd = fd
        self._on_frame = on_frame
        self._on_end = on_end
        self._received = bytearray()
        self.set_paused(False)

    def set_paused(self, is_paused: bool) -> None:
        self._loop.on_readable(self._fd, None if is_paused else self._read)

    def _read(self) -> None:
        data = read(self._fd, READ_BYTES)
        if data is None:
            return
        self._received += data
        if not (data and self._pass_frames_on()):
            self.set_paused(True)
            self._on_end()

    def _pass_frames_on(self) -> bool:
        """Pass on the frames that are whole. Return False if the input is not made of frames."""
        while len(self._received) >= HEADER.size:
            kind, stream, length = HEADER.unpack_from(self._received)
            if not DATA <= kind <= CLOSE or length > MAX_PAYLOAD_BYTES:
                return False
            end = HEADER.size + length
            if len(self._received) < end:
                break
            payload = bytes(memoryview(self._received)[HEADER.size : end])
            del self._received[:end]
            self._on_frame(kind, stream, payload)
        return True


def read(fd: int, size: int) -> Optional[bytes]:
    """Return what can be read now: None if there is nothing yet, and no bytes at the end."""
    try:
        return os.read(fd, size)
    except BlockingIOError:
        return None
    except OSError:
        return b""
