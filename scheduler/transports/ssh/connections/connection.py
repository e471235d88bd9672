"""Opens a logged-in connection, and counts its channels. The pool's lock guards the counts."""

import time
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from threading import Event

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.logins.base import Ask, Login
from scheduler.transports.ssh.network.hop_chain import CONNECT_SECONDS, HopChain

# sshd allows ten channels by default, and frees one a moment after the client closes it.
MAX_CHANNELS = 8


class ChannelUse(IntEnum):
    """What a channel is for. Each kind leaves a channel free for the kinds listed before it."""

    COMMAND = 0
    FILES = 1  # These may hang with a file system, and must not delay polls and stops.
    TRANSFER = 2  # These may also stay open for a long time when all is well.
    LASTING = -1  # The other kinds share the channels that these leave.


@dataclass(eq=False)
class Connection:
    chain: HopChain
    capacity: int
    uses: Counter[ChannelUse] = field(default_factory=Counter)
    opened: float = field(default_factory=time.monotonic)
    last_used: float = field(default_factory=time.monotonic)
    closed: Event = field(default_factory=Event)

    @property
    def channels(self) -> int:
        return self.uses.total()

    def has_free_channel(self, use: ChannelUse) -> bool:
        """Tell whether one more channel may be opened for this use."""
        capacity = self.capacity - self.uses[ChannelUse.LASTING]
        for kind in filter(lambda kind: ChannelUse.COMMAND <= kind <= use, ChannelUse):
            taken = sum(count for each, count in self.uses.items() if each >= kind)
            # With very few channels, a transfer would otherwise leave none to look at files with.
            kept = min(kind, capacity // 2) if capacity > 2 or kind is ChannelUse.TRANSFER else 0
            if taken >= capacity - kept:
                return False
        return True

    def has_expired(self, login: Login) -> bool:
        """Tell whether the connection is dead, too old, or has been idle for too long."""
        now = time.monotonic()
        return (
            not self.chain.alive
            or now - self.opened >= login.max_age_seconds
            or (not self.channels and now - self.last_used >= login.idle_seconds)
        )


def connect(
    login: Login, ask: Ask | None, silence_seconds: float, address_number: int | None
) -> Connection:
    chain = HopChain(address_number)
    try:
        login.connect(chain, ask)
        chain.limit_silence(silence_seconds)
        capacity = _count_channels(chain)
        if not capacity or not chain.alive:
            raise Unreachable(
                f"{login.host} accepted the login but lets it run nothing. "
                "Check that it is a login node and not only a jump host."
            )
    except BaseException:
        chain.close()
        raise
    return Connection(chain, capacity)


def _count_channels(chain: HopChain) -> int:
    """Return how many channels sshd allows, up to MAX_CHANNELS, by opening them.

    sshd does not announce its MaxSessions. A channel that runs nothing costs it no process.
    """
    channels: list[paramiko.Channel] = []
    while len(channels) < MAX_CHANNELS and (channel := chain.open_channel(CONNECT_SECONDS)):
        channels.append(channel)
    for channel in channels:
        chain.close_channel(channel)
    return len(channels)
