"""A link that is logged in, and the count of who is using it. The pool's lock guards the counts."""

import time
from dataclasses import dataclass, field
from threading import Event

import paramiko

from scheduler.errors import Unreachable
from scheduler.transports.ssh.link import CONNECT_SECONDS, Link
from scheduler.transports.ssh.login import Ask, Login

# sshd allows ten by default, and frees a closed one a moment after the client does.
MAX_CHANNELS = 8


@dataclass(eq=False)
class Connection:
    link: Link
    capacity: int
    channels: int = 0
    transfers: int = 0  # those of the channels that may stay open for long
    opened: float = field(default_factory=time.monotonic)
    last_used: float = field(default_factory=time.monotonic)
    closed: Event = field(default_factory=Event)

    def has_room(self, *, transfer: bool) -> bool:
        kept_for_commands = min(self.capacity // 2, 2)
        if transfer and self.transfers >= self.capacity - kept_for_commands:
            return False
        return self.channels < self.capacity

    def is_spent(self, login: Login) -> bool:
        now = time.monotonic()
        return (
            not self.link.alive
            or now - self.opened >= login.max_age_seconds
            or (not self.channels and now - self.last_used >= login.idle_seconds)
        )


def connect(login: Login, ask: Ask | None, silence_seconds: float) -> Connection:
    link = Link()
    try:
        login.connect(link, ask)
        link.limit_silence(silence_seconds)
        capacity = _count_channels(link)
        if not capacity or not link.alive:
            raise Unreachable(
                f"{login.host} accepted the login but lets it run nothing. "
                "Check that it is a login node and not only a jump host."
            )
    except BaseException:
        link.close()
        raise
    return Connection(link, capacity)


def _count_channels(link: Link) -> int:
    """sshd does not announce MaxSessions. A channel that runs nothing costs it no process."""
    channels: list[paramiko.Channel] = []
    while len(channels) < MAX_CHANNELS and (channel := link.open_channel(CONNECT_SECONDS)):
        channels.append(channel)
    for channel in channels:
        link.close_channel(channel)
    return len(channels)
