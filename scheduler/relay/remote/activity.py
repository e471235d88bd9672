"""Remembers when a terminal last did something, for a site's admins."""

import os
import time

from scheduler.relay.remote.frames import Message
from scheduler.relay.remote.shell import Shell


class Activity:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self.bytes_at = time.monotonic()  # when a key was last typed, or output last came
        self._busy_at = self.bytes_at

    def check_if_busy(self) -> bool:
        is_busy = not self._shell.has_exited() and self._shell.is_busy()
        if is_busy:
            self._busy_at = time.monotonic()
        return is_busy

    def report(self, is_connected: bool) -> Message:
        is_busy, now = self.check_if_busy(), time.monotonic()
        return {
            "pid": os.getpid(),
            "is_connected": is_connected,
            "is_busy": is_busy,
            "idle_seconds": now - max(self.bytes_at, self._busy_at),
            "quiet_seconds": now - self.bytes_at,
        }
