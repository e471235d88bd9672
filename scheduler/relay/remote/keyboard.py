"""Passes typing on to a terminal's pty, and keeps it for as long as the program does not read."""

import os
import time

from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import Writer
from scheduler.relay.remote.shell import DIRECTORY_VARIABLE, Shell

MAX_UNREAD_BYTES = 16 * 1024 * 1024
CTRL_C = b"\x03"
STUCK_SECONDS = 1
# Typing is held back for this long at most, since a profile may ask a question.
HOLD_SECONDS = 5
GIVE_UP_SECONDS = 120
# Every shell understands this line, and it has none of the user's text. The space keeps it out of
# most histories.
CHANGE_DIRECTORY = f' cd "${DIRECTORY_VARIABLE}"\r'.encode()


class Keyboard:
    """If a profile leaves the `directory` that was asked for, this types the way back to it.

    No option of the shells runs a command after the profile and still gives a real login shell.
    """

    def __init__(self, loop: EventLoop, shell: Shell, directory: str) -> None:
        self.typed_at = 0.0
        self._shell = shell
        self._writer = Writer(loop, shell.master, self._note_progress)
        self._started_at = self._progressed_at = time.monotonic()
        self._directory = directory  # It is emptied when the shell is ready.
        self._held = bytearray()

    @property
    def is_waiting_for_prompt(self) -> bool:
        return bool(self._directory)

    @property
    def is_full(self) -> bool:
        return len(self._held) + len(self._writer.unsent) > MAX_UNREAD_BYTES

    def type(self, keys: bytes) -> None:
        self.typed_at = time.monotonic()
        if self.is_waiting_for_prompt:
            self._held += keys
            return
        is_stuck = self._writer.unsent and self.typed_at - self._progressed_at > STUCK_SECONDS
        if keys == CTRL_C and is_stuck:
            # It would otherwise wait behind a paste that the program never reads.
            del self._writer.unsent[:]
            self._shell.discard_input()
        self._writer.write(keys)

    def check_for_prompt(self) -> None:
        if not self.is_waiting_for_prompt:
            return
        if self._shell.reads_single_keys():
            # A program that the profile started, such as tmux, is not typed into.
            wanted = os.path.realpath(os.fsencode(self._directory))
            is_elsewhere = os.fsencode(self._shell.directory()) not in (b"", wanted)
            if is_elsewhere and not self._shell.program():
                self._held[:0] = CHANGE_DIRECTORY
        elif time.monotonic() - self._started_at < (
            HOLD_SECONDS if self._held else GIVE_UP_SECONDS
        ):
            return
        self._directory = ""
        self._writer.write(bytes(self._held))
        del self._held[:]

    def _note_progress(self, count: int) -> None:
        self._progressed_at = time.monotonic()
