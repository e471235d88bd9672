"""Holds `SshTransport`, which runs commands as one account on another machine."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.transports.base import Transport
from scheduler.transports.process import Process
from scheduler.transports.ssh.connections.connection import ChannelUse
from scheduler.transports.ssh.connections.pool import Pool
from scheduler.transports.ssh.links.relay_link import BASH
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.questions import Ask, Question, QuestionKind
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
        self.login_max_age_seconds = login.max_age_seconds
        self._new_pool = partial(
            Pool, login, wait_seconds=wait_seconds, silence_seconds=silence_seconds
        )
        self._pool = self._new_pool()
        self._further_pools: set[Pool] = set()  # Each of these carries one lasting bash.
        self._needs_person = False
        self._is_closed = False
        self.files = self._ssh_files = SshFiles(self._pool, login.host, self.run, stall_seconds)

    @property
    def needs_sign_in(self) -> bool:
        """Whether the transport has stopped trying to connect until `sign_in` is called."""
        return self._pool.needs_sign_in

    @property
    def is_connected(self) -> bool:
        return self._pool.is_connected or bool(self._further_pools)

    def sign_in(self, ask: Ask) -> None:
        """Connect now, whatever failed before. `ask` is called on this thread."""

        def ask_and_note(question: Question) -> Sequence[str] | None:
            self._needs_person |= question.kind is QuestionKind.SECRET
            return ask(question)

        self._pool.sign_in(ask_and_note)

    def close(self) -> None:
        """Close the transport permanently. Work in progress fails with `Unreachable`."""
        self._is_closed = True
        for pool in (self._pool, *self._further_pools.copy()):
            pool.close()

    def open_bash(self) -> socket.socket:
        with ExitStack() as loan:
            return _lasting_bash(self._pool, loan)

    def open_bash_elsewhere(self, attempt: int) -> socket.socket | None:
        if self._needs_person:  # Another connection might need another one-time code.
            return None
        with ExitStack() as loan:
            pool = self._new_pool(address_number=attempt)
            self._further_pools.add(pool)
            loan.callback(self._further_pools.discard, pool)
            loan.callback(pool.close)
            if self._is_closed:
                raise Unreachable(f"The connection to {self._host} has been closed.")
            try:
                return _lasting_bash(pool, loan)
            finally:
                self._needs_person |= pool.needs_sign_in

    @contextmanager
    def start_script(self, script: str, *, transfer: bool = False) -> Iterator[Process]:
        with self._ssh_files.start_script(script, transfer=transfer) as process:
            yield process

    def run_script(self, script: str, timeout_seconds: float) -> Reply:
        # Closing a channel does not end its process, so the limit is enforced at both ends.
        # The user's shell reads this line, whichever that is, so it must need no quoting.
        bash = f"exec timeout -s KILL {timeout_seconds:f} bash --norc -s"
        killed_from = time.monotonic() + timeout_seconds
        with self._pool.channel(bash) as channel:
            process = RemoteProcess(
                channel, self._host, timeout_seconds, while_idle=False, killed_from=killed_from
            )
            # With SSH_CLIENT set, `bash -c` may read ~/.bashrc and print its banners again.
            process.start(f"unset SSH_CLIENT\n{script}")
            return process.finish()


def _lasting_bash(pool: Pool, loan: ExitStack) -> socket.socket:
    """Return a socket that is the input and output of bash. `loan` is closed when either ends."""
    channel = loan.enter_context(pool.channel(BASH, ChannelUse.LASTING))
    return channel.as_socket(loan.pop_all().close)
