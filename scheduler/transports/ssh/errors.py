"""Names the step at which connecting failed. A plain `Unreachable` means network or server."""

from scheduler.model.errors import Unreachable


class HostKeyProblem(Unreachable):
    """The server's key is unknown, changed or revoked, so no credential was sent."""


class LoginRefused(Unreachable):
    """The server is the right one, and did not accept the credentials."""


class HungUp(LoginRefused):
    """The server hung up on a key. It refuses a locked account so, but it may also have died."""


class SignInNeeded(Unreachable):
    """Connecting takes an answer that only a person can give."""
