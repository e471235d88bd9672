"""Defines a way to log in to an account."""

import math
from abc import ABC, abstractmethod

from scheduler.transports.ssh.links.base import Link
from scheduler.transports.ssh.questions import Ask


class Login(ABC):
    """A way to reach an account and authenticate to it, which is used for each connection."""

    host: str  # The host's name, as messages show it.
    has_person = False  # Whether a person can be asked to put a refused login right.
    max_age_seconds = math.inf
    idle_seconds = math.inf

    @abstractmethod
    def connect(self, ask: Ask | None, silence_seconds: float, address_number: int | None) -> Link:
        """Log in. Without `ask`, raise `SignInNeeded` instead of asking.

        The link ends once the server has been silent for `silence_seconds`. With an
        `address_number`, it is a new connection, to only that one of the host's addresses.
        """
