"""Holds `SshTransport`, which runs commands as one account on another machine."""

from scheduler.model.commands import Reply
from scheduler.transports.base import Transport
from scheduler.transports.ssh.connections.pool import Pool
from scheduler.transports.ssh.logins.base import Ask, Login
from scheduler.transports.ssh.remote_files.operations import SshFiles
from scheduler.transports.ssh.remote_process import RemoteProcess


class SshTransport(Transport):
    """Connects at first use, and again when needed. It never repeats a command.

    `wait_seconds` limits the wait for a free channel, `silence_seconds` how long the server may
    ignore keep-alives, and `stall_seconds` how long a file operation may make no progress.
    """

    def __init__(
        self,
        login: Login,
        *,
        wait_seconds: float = 30,
        silence_seconds: float = 20,
        stall_seconds: float = 60,
    ) -> None:
        super().__init__()
        self._host = login.host
        self._pool = Pool(login, wait_seconds=wait_seconds, silence_seconds=silence_seconds)
        self.files = SshFiles(self._pool, login.host, self.run, stall_seconds)

    @property
    def needs_sign_in(self) -> bool:
        """Whether the transport has stopped trying to connect until `sign_in` is called."""
        return self._pool.needs_sign_in

    @property
    def is_connected(self) -> bool:
        return self._pool.is_connected

    def sign_in(self, ask: Ask) -> None:
        """Connect now, whatever failed before. `ask` is called on this thread."""
        self._pool.sign_in(ask)

    def close(self) -> None:
        """Close the transport permanently. Work in progress fails with `Unreachable`."""
        self._pool.close()

    def run_script(self, script: str, timeout_seconds: float) -> Reply:
        # Closing a channel does not end its process, so the limit is enforced at both ends.
        bash = f"timeout -s KILL {timeout_seconds:f} bash --norc -s"
        with self._pool.channel() as channel:
            process = RemoteProcess(channel, self._host, timeout_seconds, while_idle=False)
            # With SSH_CLIENT set, `bash -c` may read ~/.bashrc and print its banners again.
            process.start(bash, f"unset SSH_CLIENT\n{script}")
            return process.finish()
