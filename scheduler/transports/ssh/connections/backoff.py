"""Decides when to connect again after a failure. Login nodes ban addresses that keep failing."""

import math
import time

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import LoginRefused, SignInNeeded

NETWORK_MAX_SECONDS = 60
# This gives four tries in the first ten minutes, and fail2ban's default allows five.
REFUSED_FIRST_SECONDS = 60
REFUSED_MAX_SECONDS = 900


class Backoff:
    """The last failure to connect, and the time at which the next try is allowed."""

    def __init__(self, *, has_person: bool) -> None:
        self._has_person = has_person
        self.reset()

    @property
    def needs_sign_in(self) -> bool:
        """Whether no try is allowed until a person signs in."""
        return self._retry_at == math.inf

    @property
    def expects_timeout(self) -> bool:
        """Whether the last try timed out, and so recently that the next one may too."""
        return self._timed_out_last and time.monotonic() < self._retry_at + NETWORK_MAX_SECONDS

    @property
    def failure(self) -> Unreachable:
        kind, message = self._failure
        return kind(message)

    def reset(self) -> None:
        self._timed_out_last = False
        self._delay = 0.0
        self._retry_at = -math.inf
        self._failure = Unreachable, ""

    def record(self, error: Unreachable, *, was_slow: bool) -> None:
        self._timed_out_last = was_slow and type(error) is Unreachable
        # The exception itself is not kept, because its traceback holds passwords and keys.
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
