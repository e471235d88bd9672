"""When to try again after a failed connect. Login nodes ban addresses that keep failing."""

import math
import time

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import LoginRefused, SignInNeeded

NETWORK_MAX_SECONDS = 60
# Four attempts in the first ten minutes; fail2ban's default allows five.
REFUSED_FIRST_SECONDS = 60
REFUSED_MAX_SECONDS = 900


class Backoff:
    def __init__(self, *, has_person: bool) -> None:
        self._has_person = has_person
        self.reset()

    @property
    def waits_for_person(self) -> bool:
        return self._retry_at == math.inf

    @property
    def expects_silence(self) -> bool:
        """The last attempt waited long for nothing, and so recently that the next may too."""
        return self._was_silent and time.monotonic() < self._retry_at + NETWORK_MAX_SECONDS

    @property
    def failure(self) -> Unreachable:
        kind, message = self._failure
        return kind(message)

    def reset(self) -> None:
        self._was_silent = False
        self._delay = 0.0
        self._retry_at = -math.inf
        self._failure = Unreachable, ""

    def record(self, error: Unreachable, *, was_slow: bool) -> None:
        self._was_silent = was_slow and type(error) is Unreachable
        # Not the exception itself, whose traceback holds on to passwords and keys.
        self._failure = type(error), str(error)
        if self._has_person and isinstance(error, SignInNeeded | LoginRefused):
            self._retry_at = math.inf
            return
        if isinstance(error, LoginRefused):
            self._delay = min(max(2 * self._delay, REFUSED_FIRST_SECONDS), REFUSED_MAX_SECONDS)
        else:
            self._delay = min(max(2 * self._delay, 1), NETWORK_MAX_SECONDS)
        self._retry_at = time.monotonic() + self._delay

    def check(self) -> None:
        """Raise the last failure again if it is too soon for another attempt."""
        if time.monotonic() < self._retry_at:
            raise self.failure
