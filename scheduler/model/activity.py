"""Defines what an app or a terminal says about its own use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from scheduler.model.errors import Unsupported

MAX_SECONDS = 10**9


@dataclass(frozen=True, kw_only=True)
class Activity:
    is_connected: bool  # whether a browser or a script is connected to it
    is_busy: bool  # whether a program runs or computes in it
    idle_seconds: float  # how long ago it was last used or busy

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> Self:
        return cls(
            is_connected=bool(message.get("is_connected")),
            is_busy=bool(message.get("is_busy")),
            idle_seconds=seconds_in(message, "idle_seconds"),
        )


def seconds_in(message: Mapping[str, Any], name: str) -> float:
    """Read a time from a user's own process, which may be of an older release, or say anything."""
    seconds = message.get(name)
    if isinstance(seconds, int | float) and 0 <= seconds < MAX_SECONDS:
        return seconds
    raise Unsupported("It does not report its use.")
