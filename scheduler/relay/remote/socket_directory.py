"""The private directory on a login node's own disk that holds one terminal's socket."""

import os
import shutil
import socket
import stat
from contextlib import suppress

# TMPDIR and XDG_RUNTIME_DIR can differ between logins or end with one, and a home may be shared.
PREFIX = "/tmp/jobdeck-terminal-"
CONNECT_SECONDS = 5


class SocketDirectory:
    def __init__(self, key: str) -> None:
        self._path = PREFIX + key
        self._socket = os.path.join(self._path, "socket")
        self._idle_mark = os.path.join(self._path, "closed-when-idle")

    def listen(self) -> socket.socket:
        os.mkdir(self._path, 0o700)
        os.chmod(self._path, 0o700)  # whatever the umask is
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(self._socket)
        listener.listen(16)
        return listener

    def connect(self) -> socket.socket:
        """Connect to the pty host.

        Raise `FileNotFoundError` or `ConnectionRefusedError` if this machine has none.
        """
        if not self._is_ours():
            raise FileNotFoundError(self._path)
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(CONNECT_SECONDS)
            connection.connect(self._socket)
        except OSError:
            connection.close()
            raise
        return connection

    def touch(self) -> bool:
        """Keep the cleaners of /tmp from taking the socket for old. Tell whether it is there."""
        with suppress(OSError):
            os.utime(self._path)
            os.utime(self._socket)
        return os.path.exists(self._socket)

    def mark_as_idle(self) -> None:
        with suppress(OSError):
            os.rename(self._socket, self._idle_mark)

    def is_marked_as_idle(self) -> bool:
        return self._is_ours() and os.path.exists(self._idle_mark)

    def remove(self) -> None:
        if self._is_ours():
            shutil.rmtree(self._path, ignore_errors=True)

    def _is_ours(self) -> bool:
        """Tell whether the directory is the user's. After a reboot, anyone could take its name."""
        try:
            found = os.lstat(self._path)
        except FileNotFoundError:
            return False
        is_private = stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
        return is_private and found.st_uid == os.getuid()
