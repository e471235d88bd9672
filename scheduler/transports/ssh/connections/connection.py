"""Opens a logged-in connection, and counts its channels. The pool's lock guards the counts."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from threading import Event

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.links.base import Link
from scheduler.transports.ssh.links.relay_link import RelayLink
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.questions import Ask


class ChannelUse(IntEnum):
    """What a channel is for. Each kind leaves a channel free for the kinds listed before it."""

    COMMAND = 0
    FILES = 1  # These may hang with a file system, and must not delay polls and stops.
    TRANSFER = 2  # These may also stay open for a long time when all is well.
    LASTING = -1  # The other kinds share the channels that these leave.


@dataclass(eq=False)
class Connection:
    link: Link
    capacity: int
    uses: Counter[ChannelUse] = field(default_factory=Counter)
    opened: float = field(default_factory=time.monotonic)
    last_used: float = field(default_factory=time.monotonic)
    has_started_shell: bool = False
    has_had_silent_channel: bool = False
    closed: Event = field(default_factory=Event)

    @property
    def channels(self) -> int:
        return self.uses.total()

    def has_free_channel(self, use: ChannelUse) -> bool:
        """Tell whether one more channel may be opened for this use."""
        capacity = self.capacity - self.uses[ChannelUse.LASTING]
        use = max(use, ChannelUse.COMMAND)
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
            not self.link.alive
            or now - self.opened >= login.max_age_seconds
            or (not self.channels and now - self.last_used >= login.idle_seconds)
        )


def connect(
    login: Login, ask: Ask | None, silence_seconds: float, address_number: int | None
) -> Connection:
    link = login.connect(ask, silence_seconds, address_number)
    try:
        capacity = link.count_channels()
        if not link.alive:
            raise Unreachable(f"The connection to {login.host} was lost.")
        if not capacity:
            raise Unreachable(
                f"{login.host} accepted the login but lets it run nothing. "
                "Check that it is a login node and not only a jump host."
            )
        if capacity < len(ChannelUse):
            with suppress(Unreachable):  # Without Python there, the work takes turns.
                link = RelayLink(link, silence_seconds)
                capacity = link.count_channels()
    except BaseException:
        link.close()
        raise
    return Connection(link, capacity)
