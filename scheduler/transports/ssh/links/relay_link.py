"""Runs all of a link's channels through a relay, so that together they take one session."""

import secrets
import socket
import threading
import time
from contextlib import ExitStack

from scheduler.model.errors import ClusterError, TimedOut, Unreachable
from scheduler.relay.client import Relay
from scheduler.relay.messages import read_message
from scheduler.transports.ssh.links.base import CONNECT_SECONDS, MAX_CHANNELS, Channel, Link
from scheduler.transports.ssh.links.socket_channel import SocketChannel

BASH = "exec bash --norc -s"


class RelayLink:
    """Raises `Unreachable` if no relay can start. One that ends later is started again."""

    def __init__(self, link: Link, silence_seconds: float) -> None:
        self._link = link
        self._silence_seconds = silence_seconds
        self._lock = threading.Lock()
        self._relay = self._start_relay(CONNECT_SECONDS)

    @property
    def alive(self) -> bool:
        return self._link.alive

    def count_channels(self) -> int:
        return MAX_CHANNELS

    def open_channel(self, command: str, seconds: float, *, lasting: bool) -> Channel | None:
        try:
            with self._lock:
                if not self._relay.is_open:
                    self._relay = self._start_relay(seconds)
            return _execute(self._relay, command, min(seconds, self._silence_seconds), lasting)
        except TimedOut:
            # Even a refusal shows the link that it is alive, and silence that it is not.
            if probe := self._link.open_channel(BASH, seconds, lasting=False):
                probe.close()
            return None
        except ClusterError:
            return None

    def ping(self) -> None:
        self._link.ping()

    def close(self) -> None:
        self._link.close()

    def _start_relay(self, seconds: float) -> Relay:
        deadline = time.monotonic() + seconds
        # The session that was open before may not be free yet.
        while not (channel := self._link.open_channel(BASH, seconds, lasting=True)):
            if time.monotonic() >= deadline or not self._link.alive:
                raise Unreachable("The server gave no session.")
            time.sleep(0.05)
        return Relay(channel.as_socket(channel.close))


def _execute(relay: Relay, command: str, seconds: float, lasting: bool) -> Channel:
    stdout, stderr = secrets.token_hex(8), secrets.token_hex(8)
    names = [stdout if lasting else secrets.token_hex(8), stdout, stderr]
    with ExitStack() as unfinished:
        streams: dict[str, socket.socket] = {
            name: unfinished.enter_context(relay.send({"type": "reserve", "name": name}))
            for name in set(names)
        }
        request = {"type": "execute", "command": command, "streams": names}
        status = unfinished.enter_context(relay.send(request))
        for each in (*streams.values(), status):
            each.settimeout(seconds)
            if problem := read_message(each).get("problem"):
                raise Unreachable(problem)
        unfinished.pop_all()
    return SocketChannel(
        streams[names[0]],
        streams[stdout],
        streams[stderr],
        status,
        _exit_code,
        lambda: relay.is_open,
    )


def _exit_code(status: bytes) -> int | None:
    return status[0] if status else None
