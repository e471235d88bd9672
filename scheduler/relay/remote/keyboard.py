"""Passes typing on to a terminal's pty, and keeps it for as long as the program does not read."""

import os
import time

from scheduler.relay.remote.environment import DIRECTORY_VARIABLE
from scheduler.relay.remote.event_loop import EventLoop
from scheduler.relay.remote.frames import Writer
from scheduler.relay.remote.shell import Shell

MAX_UNREAD_BYTES = 16 * 1024 * 1024
CTRL_C = b"\x03"
ENDS_OF_A_LINE = (b"\r", b"\n", b"\x04", CTRL_C)
STUCK_SECONDS = 1
JUST_NOW_SECONDS = 3
PROFILE_SECONDS = 120
# Every shell understands this line, and it has none of the user's text. The space keeps it out of
# most histories.
CHANGE_DIRECTORY = f' cd "${DIRECTORY_VARIABLE}"\r'.encode()


class Keyboard:
    """If a profile leaves the `directory` that was asked for, this types the way back to it.

    No option of the shells runs a command after the profile and still gives a real login shell.
    Typing is held back until then, unless the profile seems to ask for it.
    """

    def __init__(self, loop: EventLoop, shell: Shell, directory: str) -> None:
        self._shell = shell
        self._writer = Writer(loop, shell.master, self._note_progress)
        self._started_at = self._progressed_at = time.monotonic()
        self._entered_at = float("-inf")
        self._directory = directory  # It is emptied when the shell is ready.
        self._held = bytearray()
        self._has_unfinished_line = False

    @property
    def is_waiting_for_prompt(self) -> bool:
        return bool(self._directory)

    @property
    def is_full(self) -> bool:
        return len(self._held) + len(self._writer.unsent) > MAX_UNREAD_BYTES

    @property
    def has_just_entered_a_line(self) -> bool:
        return time.monotonic() - self._entered_at < JUST_NOW_SECONDS

    def type(self, keys: bytes) -> None:
        now = time.monotonic()
        if keys.endswith(ENDS_OF_A_LINE):
            self._entered_at = now
        if keys == CTRL_C:
            del self._held[:]
            # It would otherwise wait behind the rest of a paste.
            is_stuck = now - self._progressed_at > STUCK_SECONDS
            if self._writer.unsent and (is_stuck or self._shell.can_be_interrupted()):
                del self._writer.unsent[:]
                self._shell.discard_input()
        if self.is_waiting_for_prompt and keys != CTRL_C:
            self._held += keys
        else:
            self._writer.write(keys)

    def check_for_prompt(self, is_asking: bool) -> None:
        """Pass the held typing on if the profile has ended, or is asking something."""
        if not self.is_waiting_for_prompt:
            return
        if self._shell.is_at_prompt():
            wanted = os.path.realpath(os.fsencode(self._directory))
            is_elsewhere = os.fsencode(self._shell.foreground_directory()) not in (b"", wanted)
            if is_elsewhere and not self._has_unfinished_line:
                self._held[:0] = CHANGE_DIRECTORY
            self._directory = ""
        elif (
            self._shell.runs_interactive_program()
            or time.monotonic() - self._started_at > PROFILE_SECONDS
        ):  # such as tmux, which is not typed into
            self._directory = ""
        elif not (is_asking and self._held):
            return
        is_whole = self._held.endswith(ENDS_OF_A_LINE) or self._shell.reads_single_keys()
        self._has_unfinished_line = not is_whole
        self._writer.write(bytes(self._held))
        del self._held[:]

    def _note_progress(self, count: int) -> None:
        self._progressed_at = time.monotonic()
