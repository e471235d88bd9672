"""Shares one connection between threads, and replaces it when it dies or grows old."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.connections.backoff import Backoff
from scheduler.transports.ssh.connections.connection import ChannelUse, Connection, connect
from scheduler.transports.ssh.errors import SignInNeeded
from scheduler.transports.ssh.links.base import Channel
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.questions import Ask

SLOW_SECONDS = 10
KEEP_STUCK_SECONDS = 600


class Pool:
    """Lends out the channels of one account's connection, and connects when there is none."""

    def __init__(
        self,
        login: Login,
        *,
        wait_seconds: float,
        silence_seconds: float,
        address_number: int | None = None,
    ) -> None:
        self._login = login
        self._address_number = address_number
        self._wait_seconds = wait_seconds
        self._silence_seconds = silence_seconds

        # This guards all the attributes below. It is never held while waiting for the network.
        self._changed = threading.Condition()
        self._backoff = Backoff(has_person=login.has_person)
        self._current: Connection | None = None
        # This includes replaced connections that are finishing their last channels.
        self._open: set[Connection] = set()
        self._connecting = False
        self._signing_in = False
        self._closed = False

    @property
    def needs_sign_in(self) -> bool:
        return self._backoff.needs_sign_in

    @property
    def is_connected(self) -> bool:
        return bool(self._open)

    @contextmanager
    def channel(self, command: str, use: ChannelUse = ChannelUse.COMMAND) -> Iterator[Channel]:
        """Lend a channel for the block. Its `command` must do nothing until it gets input."""
        connection, channel = self._open_channel(command, use)
        try:
            yield channel
        finally:
            if channel.errors:  # Each script begins by printing a mark there.
                connection.has_started_shell = True
            else:
                connection.has_had_silent_channel = True
            channel.close()
            self._release_channel(connection, use)

    def sign_in(self, ask: Ask) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._signing_in or not self._connecting)
            self._check_available()
            if self._usable_connection():
                return
            self._connecting = self._signing_in = True
        self._connect(ask)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._current = None
            for connection in tuple(self._open):
                self._discard(connection)
            self._changed.notify_all()

    def _open_channel(self, command: str, use: ChannelUse) -> tuple[Connection, Channel]:
        """Open a channel, connecting if needed. Only here is a retry safe, as nothing was sent."""
        deadline = time.monotonic() + self._wait_seconds
        may_connect = True
        pause = 0.005
        while True:
            connection = self._reserve_channel(use, deadline, may_connect)
            if connection is None:
                self._connect(None)
                may_connect = False
                deadline = time.monotonic() + self._wait_seconds
                continue
            seconds = self._silence_seconds + self._wait_seconds
            lasting = use is ChannelUse.LASTING
            if channel := connection.link.open_channel(command, seconds, lasting=lasting):
                return connection, channel
            self._release_channel(connection, use)
            if connection.link.alive:
                # sshd counts a closed channel until its process has ended.
                if time.monotonic() >= deadline:
                    self._abandon_if_unused(connection)
                    raise self._busy_error()
                time.sleep(pause)
                pause = min(2 * pause, 1)

    def _reserve_channel(
        self, use: ChannelUse, deadline: float, may_connect: bool
    ) -> Connection | None:
        """Reserve a channel and return its connection, or None if this thread must connect."""
        with self._changed:
            while True:
                self._check_available()
                if connection := self._usable_connection():
                    if connection.has_free_channel(use):
                        connection.uses[use] += 1
                        return connection
                elif self._backoff.expects_timeout:
                    self._retry_in_background()
                    raise self._backoff.failure
                elif not self._connecting:
                    self._backoff.check()
                    if not may_connect:
                        raise Unreachable(f"The connection to {self._login.host} was lost.")
                    self._connecting = True
                    return None
                if not self._changed.wait(deadline - time.monotonic()):
                    raise self._busy_error()

    def _release_channel(self, connection: Connection, use: ChannelUse) -> None:
        with self._changed:
            connection.uses[use] -= 1
            connection.last_used = time.monotonic()
            self._retire_if_expired(connection)
            self._changed.notify_all()

    def _retry_in_background(self) -> None:
        """Connect on another thread, so that pages do not each wait for a silent host."""

        def attempt() -> None:
            with suppress(Unreachable):
                self._connect(None)

        if not self._connecting:
            self._backoff.check()
            self._connecting = True
            name = f"ssh-connect {self._login.host}"
            threading.Thread(target=attempt, name=name, daemon=True).start()

    def _connect(self, ask: Ask | None) -> None:
        began = time.monotonic()
        try:
            connection = connect(self._login, ask, self._silence_seconds, self._address_number)
        except Unreachable as error:
            with self._changed:
                if ask:
                    self._backoff.reset()
                self._backoff.record(error, was_slow=time.monotonic() - began >= SLOW_SECONDS)
            raise
        else:
            with self._changed:
                self._backoff.reset()
                self._open.add(connection)
                self._current = None if self._closed else connection
                if self._closed:
                    self._discard(connection)
            name = f"ssh-keepalive {self._login.host}"
            threading.Thread(
                target=self._keep_alive, args=[connection], name=name, daemon=True
            ).start()
        finally:
            with self._changed:
                self._connecting = self._signing_in = False
                self._changed.notify_all()

    def _keep_alive(self, connection: Connection) -> None:
        """Send keep-alives on the connection until it is closed, and close it when it expires."""
        login = self._login
        interval = min(self._silence_seconds, login.idle_seconds, login.max_age_seconds) / 4
        while not connection.closed.wait(interval):
            connection.link.ping()
            with self._changed:
                self._retire_if_expired(connection)

    def _usable_connection(self) -> Connection | None:
        if self._current:
            self._retire_if_expired(self._current)
        return self._current

    def _retire_if_expired(self, connection: Connection) -> None:
        """Stop using the connection if it has expired, and close it once it has no work left."""
        if connection is self._current and connection.has_expired(self._login):
            self._current = None
            self._changed.notify_all()
        if connection is not self._current and not (connection.channels and connection.link.alive):
            self._discard(connection)

    def _abandon_if_unused(self, connection: Connection) -> None:
        """Replace a connection that gives no channel, although only lasting ones are in use here.

        Processes that are stuck on a file system can hold all of its channels for ever, and so can
        the user's own sessions if they share it.

        One on which no shell has ever started is kept for a while. The home directory then hangs,
        and each new connection would only leave more stuck processes on the login node.
        """
        age = time.monotonic() - connection.opened
        starts_no_shell = connection.has_had_silent_channel and not connection.has_started_shell
        if starts_no_shell and age < KEEP_STUCK_SECONDS:
            return
        with self._changed:
            lasting = connection.uses[ChannelUse.LASTING]
            if connection is self._current and connection.channels == lasting:
                self._current = None
                self._retire_if_expired(connection)

    def _discard(self, connection: Connection) -> None:
        self._open.discard(connection)
        connection.closed.set()
        connection.link.close()

    def _check_available(self) -> None:
        if self._closed:
            raise Unreachable(f"The connection to {self._login.host} has been closed.")
        if self._signing_in:
            raise SignInNeeded(f"Signing in to {self._login.host} has begun. Finish it first.")

    def _busy_error(self) -> Unreachable:
        state = "is still being made" if self._connecting else "is busy with other work"
        return Unreachable(
            f"The connection to {self._login.host} {state} after {self._wait_seconds:g} s. "
            "Try again shortly."
        )
