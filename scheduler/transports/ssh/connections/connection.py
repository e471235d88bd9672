"""A link that is logged in, and the count of who is using it. The pool's lock guards the counts."""

import time
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from threading import Event

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.logins.base import Ask, Login
from scheduler.transports.ssh.network.hop_chain import CONNECT_SECONDS, Link

# sshd allows ten by default, and frees a closed one a moment after the client does.
MAX_CHANNELS = 8


class Use(IntEnum):
    """What a channel is for. Each kind leaves a channel to those before it."""

    COMMAND = 0
    FILES = 1  # may hang with a file system, and must not keep polls and stops waiting
    TRANSFER = 2  # may also stay open for long when all is well


@dataclass(eq=False)
class Connection:
    link: Link
    capacity: int
    uses: Counter[Use] = field(default_factory=Counter)
    opened: float = field(default_factory=time.monotonic)
    last_used: float = field(default_factory=time.monotonic)
    closed: Event = field(default_factory=Event)

    @property
    def channels(self) -> int:
        return self.uses.total()

    def has_room(self, use: Use) -> bool:
        for kind in filter(lambda kind: kind <= use, Use):
            taken = sum(count for each, count in self.uses.items() if each >= kind)
            # With very few channels, a transfer would otherwise leave none to look at files with.
            kept = min(kind, self.capacity // 2) if self.capacity > 2 or kind is Use.TRANSFER else 0
            if taken >= self.capacity - kept:
                return False
        return True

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
