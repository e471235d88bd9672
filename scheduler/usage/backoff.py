"""Decides when a source tries again after a failure. The result is kept in the source's state."""

import time
from typing import Any, NamedTuple

GROWTH = 3
EXPIRY_SECONDS = 86400


class WaitLimits(NamedTuple):
    """The first wait after a failure, and the longest to which it grows."""

    first_seconds: float
    longest_seconds: float


AFTER_REFUSAL = WaitLimits(120, 6 * 3600)
AFTER_TIMEOUT = WaitLimits(60, 1800)


def after_failure(before: dict[str, Any] | None, limits: WaitLimits, why: str) -> dict[str, Any]:
    """Return the record of a failure, with a longer wait than that of the record `before`."""
    waited = before["wait"] if before else 0
    wait = min(max(waited * GROWTH, limits.first_seconds), limits.longest_seconds)
    return {"wait": wait, "until": time.time() + wait, "why": why}


def is_waiting(state: dict[str, Any] | None) -> bool:
    """Tell whether the wait after this failure is still going on."""
    # The second test is for a clock that has been set back.
    return state is not None and 0 < state["until"] - time.time() <= state["wait"] + 60


def has_expired(state: dict[str, Any] | None) -> bool:
    """Tell whether there is no failure, or its wait ended so long ago that it can be dropped."""
    return state is None or state["until"] + EXPIRY_SECONDS < time.time()
