"""Sends a terminal's output to each of its viewers, as fast as that viewer shows it."""

import socket
import time
from typing import Callable, Optional

from scheduler.relay.remote import frames
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import FrameReader, Message, Writer
from scheduler.relay.remote.scrollback import Scrollback
from scheduler.relay.remote.shell import Size

RECENT_BYTES = 512 * 1024
# This much may be on its way to a browser, so this much is still shown after Ctrl-C.
UNSHOWN_BYTES = 128 * 1024
CHUNK_BYTES = 32 * 1024
# A viewer that takes nothing for this long, such as a closed laptop, no longer slows the program.
STALLED_SECONDS = 5
FIRST_VIEWER_SECONDS = 10
QUESTION_SECONDS = 0.3
RESET = b"\x18\x1bc"  # This abandons an unfinished sequence, and empties the terminal.


class Output:
    """All that the pty has printed. An offset counts bytes from its beginning."""

    def __init__(self) -> None:
        self.scrollback = Scrollback()
        self.end = 0
        self._recent = bytearray()
        self._added_at = time.monotonic()
        # Queries that were printed before then still await their answers from a first viewer.
        self._unanswered_until = time.monotonic() + FIRST_VIEWER_SECONDS

    @property
    def looks_like_question(self) -> bool:
        """Whether the output has stopped in the middle of a line."""
        has_stopped = time.monotonic() - self._added_at > QUESTION_SECONDS
        return has_stopped and bytes(self._recent[-1:]) not in (b"", b"\n", b"\r")

    def replay(self) -> bytes:
        is_first = time.monotonic() < self._unanswered_until
        self._unanswered_until = 0
        return self.scrollback.replay(with_queries=is_first)

    def add(self, data: bytes) -> None:
        self.scrollback.add(data)
        self.end += len(data)
        self._added_at = time.monotonic()
        self._recent += data
        del self._recent[:-RECENT_BYTES]

    def chunk_from(self, offset: int) -> Optional[bytes]:
        """Return the next bytes after the offset, or None if they are no longer kept."""
        start = len(self._recent) - (self.end - offset)
        if not 0 <= start <= len(self._recent):
            return None
        return bytes(self._recent[start : start + CHUNK_BYTES])


class Viewer:
    """One connection to a pty host. It gets output once it has attached."""

    def __init__(
        self,
        loop: EventLoop,
        connection: socket.socket,
        output: Output,
        on_frame: Callable[["Viewer", int, bytes], None],
    ) -> None:
        self.name = ""  # A browser's tab has a name, and says how much it has shown.
        self.size: Optional[Size] = None
        self.is_attached = False
        self.has_left = False
        self.wants_redraw = False
        self.status: Optional[Message] = None  # the last one that it was sent
        self._loop = loop
        self._connection = connection
        self._output = output
        self._sent = self._shown = 0
        self._progressed_at = time.monotonic()
        fd = connection.fileno()
        self._writer = Writer(loop, fd)
        self.reader = FrameReader(
            loop, fd, lambda kind, _, payload: on_frame(self, kind, payload), self.leave
        )

    def attach(self, name: str, offset: Optional[int]) -> None:
        """Go on from the offset that the viewer has reached, or else show it the scrollback."""
        self.name, self.is_attached = name, True
        if offset is None:
            self._replay(RESET if name else b"")
        else:
            self._sent = self._shown = offset

    def note_shown(self, offset: int) -> None:
        self._shown = max(self._shown, offset)

    def tell(self, message: Message) -> None:
        self._writer.write(frames.message_frame(message))

    def send_output(self) -> None:
        while self._sent != self._output.end and self._has_room():
            chunk = self._output.chunk_from(self._sent)
            if chunk is None:
                self._replay(RESET)
            else:
                self._writer.write(frames.frame(frames.DATA, chunk))
                self._sent += len(chunk)
            self._progressed_at = time.monotonic()
        if self.is_up_to_date:
            self._progressed_at = time.monotonic()

    @property
    def is_up_to_date(self) -> bool:
        return self._sent == self._output.end

    @property
    def is_stalled(self) -> bool:
        return not self.is_up_to_date and time.monotonic() - self._progressed_at > STALLED_SECONDS

    def leave(self) -> None:
        self.has_left = True

    def close(self) -> None:
        self._loop.forget(self._connection.fileno())
        self._connection.close()

    def _has_room(self) -> bool:
        is_ahead = self.name and self._sent - self._shown >= UNSHOWN_BYTES
        return not (is_ahead or self._writer.unsent)

    def _replay(self, prefix: bytes) -> None:
        replay = prefix + self._output.replay()
        self._sent = self._output.end
        self._shown = self._sent - len(replay)
        self.wants_redraw = self._output.scrollback.needs_redraw
        self.tell({"type": "replay", "length": len(replay), "offset": self._sent})
        for start in range(0, len(replay), CHUNK_BYTES):
            self._writer.write(frames.frame(frames.DATA, replay[start : start + CHUNK_BYTES]))
