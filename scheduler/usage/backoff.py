"""When to try again after a failure. The state is part of a source's memory."""

import time
from typing import Any, NamedTuple

GROWTH = 3
FORGOTTEN_AFTER_SECONDS = 86400


class Patience(NamedTuple):
    first_seconds: float
    longest_seconds: float


AFTER_REFUSAL = Patience(120, 6 * 3600)
AFTER_SILENCE = Patience(60, 1800)


def after_failure(before: dict[str, Any] | None, patience: Patience, why: str) -> dict[str, Any]:
    waited = before["wait"] if before else 0
    wait = min(max(waited * GROWTH, patience.first_seconds), patience.longest_seconds)
    return {"wait": wait, "until": time.time() + wait, "why": why}


def is_waiting(state: dict[str, Any] | None) -> bool:
    # The second test is for a clock that has been set back.
    return state is not None and 0 < state["until"] - time.time() <= state["wait"] + 60


def is_forgotten(state: dict[str, Any] | None) -> bool:
    return state is None or state["until"] + FORGOTTEN_AFTER_SECONDS < time.time()
