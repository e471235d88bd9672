"""Logs in for the person who started Jobdeck, by running their own `ssh`."""

import re
from collections.abc import Sequence
from contextlib import suppress

from scheduler.model.errors import Refused, Unreachable
from scheduler.transports.ssh.errors import HungUp
from scheduler.transports.ssh.links.base import Link
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.openssh import config, master
from scheduler.transports.ssh.openssh.control_socket import ControlSocket
from scheduler.transports.ssh.openssh.messages import SecondStepNeeded
from scheduler.transports.ssh.questions import Ask

# Both parts can end up in a ProxyCommand or a `Match exec`, which a shell runs.
DESTINATION = re.compile(r"(\w[\w.@+-]*@)?[\w:][\w.:+-]*", re.ASCII)


class PersonalLogin(Login):
    """`ssh` is the start of the command line, with any options that come before the usual ones."""

    has_person = True

    def __init__(
        self, destination: str, port: int | None = None, ssh: Sequence[str] = ("ssh",)
    ) -> None:
        if not DESTINATION.fullmatch(destination):
            raise Refused(
                f"{destination!r} is not an SSH destination. "
                "Write host, user@host, or an alias from ~/.ssh/config."
            )
        if port is not None and not 0 < port < 65536:
            raise Refused(f"{port} is not a port. Use a number from 1 to 65535.")
        self.host = destination.rpartition("@")[2]
        self._destination = config.Destination(tuple(ssh), destination, port)

    def leads_to_same_account_as(self, other: "PersonalLogin") -> bool:
        """Tell from ~/.ssh/config alone, without connecting, whether both name one account."""
        with suppress(Unreachable):
            return config.read(self._destination).route == config.read(other._destination).route
        return False

    def connect(self, ask: Ask | None, silence_seconds: float, address_number: int | None) -> Link:
        settings = config.read(self._destination)
        if settings.control_path and address_number is None:
            existing = ControlSocket(settings.control_path, silence_seconds)
            if existing.count_channels():
                return existing

        def start(*, keyboard_interactive: bool) -> Link:
            return master.start(
                settings, ask, silence_seconds, address_number, keyboard_interactive
            )

        if ask:
            return start(keyboard_interactive=True)
        try:
            # A password prompt that nobody answers counts towards a lock-out.
            return start(keyboard_interactive=False)
        except HungUp:
            # A refusal stops all further tries, so this counts as one only if it is repeated.
            return start(keyboard_interactive=False)
        except SecondStepNeeded:
            if address_number is not None:
                raise
            # This step is worth trying, since centres excuse some networks from the code.
            return start(keyboard_interactive=True)
