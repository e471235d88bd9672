"""The process that keeps one terminal alive on a login node, whether or not anyone is attached.

A connection sends typing in data frames, and gets output in them. It may send these messages:

- `attach`, with the `viewer`'s name and the `offset` that it has reached, if it has them.
- `resize`, with `cols` and `rows`.
- `shown`, with the `offset` up to which a named viewer has drawn the output.
- `status` and `close`, which are both answered with `status`.
- `activity`, which is answered with `status` and the fields that `Activity.report` adds.

An attached viewer gets these:

- `received`, with the `count` of bytes of typing that have arrived from it, over all connections.
- `replay`, before `length` bytes that draw the terminal as it was at `offset`.
- `status`, with the `program`, the `directory`, and at the end `exit_code` and `ended_by_user`.
"""

import json
import os
import re
import signal
import socket
import time
from contextlib import suppress
from typing import Dict, List, Optional

from scheduler.relay.remote import frames
from scheduler.relay.remote.activity import Activity
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import Message
from scheduler.relay.remote.keyboard import Keyboard
from scheduler.relay.remote.shell import Shell, Size
from scheduler.relay.remote.socket_directory import SocketDirectory
from scheduler.relay.remote.viewers import CHUNK_BYTES, RECENT_BYTES, Output, Viewer

SHORT_WAIT_SECONDS = 0.02
STATUS_SECONDS = 0.5
LONG_WAIT_SECONDS = 5
IDLE_CHECK_SECONDS = 60
REDRAW_SECONDS = 0.1
HANG_UP_SECONDS = 15  # A scheduler's command needs time to give its allocation back.
MAX_VIEWER_NAMES = 100

# This is what a terminal sends by itself: answers to a program's queries, and changes of focus.
_REPORTS = re.compile(
    rb"(?:\x1b(?:\[[?>]?[\d;]*(?:[cnRtIO]|\$y)|[\]P][^\x07\x1b]*(?:\x07|\x1b\\)))+"
)


class PtyHost:
    def __init__(self, listener: socket.socket, request: Message) -> None:
        self._directory = SocketDirectory(request["key"])
        self._idle_seconds = request["idle_seconds"]
        self._loop = EventLoop()
        self._wake_on_signals()
        self._size = Size(request["cols"], request["rows"])
        self._shell = Shell(
            request["script"],
            request["directory"],
            request["variables"],
            request["extra_path"],
            self._size,
        )
        self._keyboard = Keyboard(self._loop, self._shell, request["directory"])
        self._output = Output()
        self._activity = Activity(self._shell)
        self._viewers: List[Viewer] = []
        # The viewer that was used last decides the size, and answers the program's queries.
        self._leader: Optional[Viewer] = None
        self._received: Dict[str, int] = {}
        self._status: Message = {"type": "status", "program": "", "directory": ""}
        self._used_at = self._status_at = self._checked_at = time.monotonic()
        self._restore_size_at: Optional[float] = None
        self._is_closed = False
        self._touched_at = time.monotonic()
        self._listen(listener)

    def run(self) -> None:
        while not self._is_closed:
            self._loop.on_readable(self._shell.master, self._read if self._may_read() else None)
            self._loop.run_once(self._seconds_to_wait())
            self._watch_shell()
            self._serve_viewers()
            self._keep_socket()
            self._close_if_idle()
        self._end_shell()

    def _wake_on_signals(self) -> None:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self._close())

        def drain() -> None:
            os.read(reader, 100)

        self._loop.on_readable(reader, drain)

    def _seconds_to_wait(self) -> float:
        if self._keyboard.is_waiting_for_prompt or self._restore_size_at:
            return SHORT_WAIT_SECONDS
        is_active = time.monotonic() - self._used_at < 4 * STATUS_SECONDS
        if is_active or not all(viewer.is_up_to_date for viewer in self._attached()):
            return STATUS_SECONDS
        return float(min(LONG_WAIT_SECONDS, self._idle_seconds / 4))

    def _attached(self) -> List[Viewer]:
        return [viewer for viewer in self._viewers if viewer.is_attached]

    # The shell

    def _may_read(self) -> bool:
        """Tell whether to take more output. A program is slowed to its fastest viewer's pace."""
        live = [viewer for viewer in self._attached() if not viewer.is_stalled]
        is_wanted = not live or any(viewer.is_up_to_date for viewer in live)
        return is_wanted and "exit_code" not in self._status

    def _read(self, most_bytes: int = CHUNK_BYTES) -> None:
        data = bytearray()
        while len(data) < most_bytes:  # A pty gives 4 KiB at a time.
            piece = frames.read(self._shell.master, CHUNK_BYTES)
            if not piece:
                break
            data += piece
        self._output.add(bytes(data))
        self._used_at = self._activity.bytes_at = time.monotonic()

    def _watch_shell(self) -> None:
        now = time.monotonic()
        self._keyboard.check_for_prompt(is_asking=self._output.looks_like_question)
        if self._restore_size_at and now >= self._restore_size_at:
            self._restore_size_at = None
            self._apply_size()
        if "exit_code" in self._status:
            return
        if self._shell.has_exited():
            self._read(RECENT_BYTES // 4)
            self._status = dict(
                self._status,
                program="",
                exit_code=self._shell.exit_code,
                ended_by_user=self._keyboard.has_just_entered_a_line,
            )
        elif now - self._status_at >= STATUS_SECONDS:
            self._update_status()

    def _update_status(self) -> None:
        self._status_at = time.monotonic()
        if "exit_code" not in self._status:
            directory, home = self._shell.directory(), os.environ.get("HOME", "/")
            if (directory + "/").startswith(home + "/"):
                directory = "~" + directory[len(home) :]
            directory = os.fsencode(directory).decode(errors="replace")
            self._status = dict(self._status, program=self._shell.program(), directory=directory)

    def _close_if_idle(self) -> None:
        now = time.monotonic()
        if now - self._checked_at < min(IDLE_CHECK_SECONDS, self._idle_seconds / 4):
            return
        self._checked_at = now
        if self._activity.check_if_busy() or self._attached():
            self._used_at = now
        elif now - self._used_at >= self._idle_seconds and not self._is_closed:
            self._directory.mark_as_idle()
            self._is_closed = True

    def _close(self) -> None:
        self._directory.remove()
        self._is_closed = True

    def _end_shell(self) -> None:
        self._loop.forget(self._listener.fileno())
        self._listener.close()
        for viewer in self._viewers:
            viewer.close()
        self._loop.forget(self._shell.master)
        self._shell.hang_up()
        deadline = time.monotonic() + HANG_UP_SECONDS
        while not self._shell.has_exited() and time.monotonic() < deadline:
            self._loop.run_once(1)
        self._shell.send_signal(signal.SIGKILL)

    # The viewers

    def _listen(self, listener: socket.socket) -> None:
        self._listener = listener
        listener.setblocking(False)
        self._loop.on_readable(listener.fileno(), self._accept)

    def _keep_socket(self) -> None:
        """Make the socket again if it has been deleted, or the shell would be out of reach."""
        if self._is_closed or time.monotonic() - self._touched_at < 1:
            return
        self._touched_at = time.monotonic()
        if not self._directory.touch():
            self._directory.remove()
            with suppress(OSError):
                old, new = self._listener, self._directory.listen()
                self._loop.forget(old.fileno())
                old.close()
                self._listen(new)

    def _accept(self) -> None:
        with suppress(OSError):
            connection, _ = self._listener.accept()
            self._viewers.append(Viewer(self._loop, connection, self._output, self._receive))

    def _serve_viewers(self) -> None:
        for viewer in [each for each in self._viewers if each.has_left]:
            self._viewers.remove(viewer)
            viewer.close()
            if viewer is self._leader:
                self._lead(next(reversed(self._attached()), None))
                self._used_at = time.monotonic()
        for viewer in self._attached():
            viewer.reader.set_paused(self._keyboard.is_full)
            viewer.send_output()
            if viewer.wants_redraw:
                viewer.wants_redraw = False
                self._force_redraw()
            # The end is told only after the last of the output.
            is_due = viewer.is_up_to_date or "exit_code" not in self._status
            if is_due and viewer.status != self._status:
                viewer.status = self._status
                viewer.tell(self._status)

    def _receive(self, viewer: Viewer, kind: int, payload: bytes) -> None:
        if viewer.has_left:
            return
        try:
            if kind == frames.DATA:
                self._type(viewer, payload)
            else:
                self._obey(viewer, json.loads(payload))
        except Exception:  # Nothing that a viewer sends may cost the user their shell.
            viewer.leave()

    def _obey(self, viewer: Viewer, message: Message) -> None:
        if message["type"] == "attach":
            self._attach(viewer, message["viewer"], message["offset"] and int(message["offset"]))
        elif message["type"] == "resize":
            viewer.size = Size(*(min(max(int(message[each]), 1), 9999) for each in Size._fields))
            self._lead(viewer)
        elif message["type"] == "shown":
            viewer.note_shown(message["offset"])
        elif message["type"] == "activity":
            viewer.tell(dict(self._status, **self._activity.report(bool(self._attached()))))
        else:
            self._update_status()
            if message["type"] == "close":
                self._close()
            viewer.tell(self._status)

    def _attach(self, viewer: Viewer, name: str, offset: Optional[int]) -> None:
        if name:
            for other in self._viewers:
                if other.name == name:  # Its typing could still arrive, and would then come twice.
                    other.leave()
            self._received[name] = self._received.pop(name, 0)
            if len(self._received) > MAX_VIEWER_NAMES:
                del self._received[next(iter(self._received))]
            viewer.tell({"type": "received", "count": self._received[name]})
        viewer.attach(name, offset)
        self._update_status()
        self._lead(viewer)

    def _type(self, viewer: Viewer, keys: bytes) -> None:
        if viewer.name:
            self._received[viewer.name] = self._received.get(viewer.name, 0) + len(keys)
            viewer.tell({"type": "received", "count": self._received[viewer.name]})
        if not keys or (viewer is not self._leader and _REPORTS.fullmatch(keys)):
            return
        if viewer is not self._leader:
            self._lead(viewer)
        self._used_at = self._activity.bytes_at = time.monotonic()
        self._keyboard.type(keys)

    def _lead(self, viewer: Optional[Viewer]) -> None:
        self._leader = viewer
        self._apply_size()

    def _apply_size(self) -> None:
        if not self._restore_size_at:
            self._size = (self._leader and self._leader.size) or self._size
            self._shell.resize(self._size)

    def _force_redraw(self) -> None:
        """Change the size for a moment, which makes any full-screen program draw itself."""
        self._shell.resize(Size(self._size.cols, self._size.rows + 1))
        self._restore_size_at = time.monotonic() + REDRAW_SECONDS
