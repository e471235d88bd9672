"""Verifies who a user is by logging in to the cluster with their password and one-time code."""

import re
from contextlib import closing
from pathlib import Path

from scheduler.transports.ssh.errors import LoginRefused
from scheduler.transports.ssh.paramiko_client.authentication import Authentication
from scheduler.transports.ssh.paramiko_client.link import ParamikoLink
from scheduler.transports.ssh.questions import Prompt

PASSWORD_LABEL = re.compile(r"(?<!one.time )password", re.IGNORECASE)
CODE_LABEL = re.compile(r"one.time|code|token|otp|second factor|yubikey", re.IGNORECASE)


class CannotAnswer(Exception):
    """The server wants something that was not given, such as a code or a new password."""


class Secrets:
    """Hands out the password and the code, once each."""

    def __init__(self, password: str, code: str) -> None:
        self._password = password
        self._code = code

    @property
    def password_used(self) -> bool:
        return not self._password

    def answer(self, prompt: Prompt) -> str:
        """Return the password or the code, whichever the prompt seems to ask for."""
        if PASSWORD_LABEL.search(prompt.label):
            wants_password = True
        elif prompt.echo or CODE_LABEL.search(prompt.label):
            wants_password = False
        else:  # The prompt may be in another language.
            wants_password = not self.password_used

        if wants_password:
            secret, self._password = self._password, ""
        else:
            secret, self._code = self._code, ""
        if not secret:
            raise CannotAnswer
        return secret


def verify_password(
    host: str, port: int, user: str, known_hosts: Path, password: str, code: str = ""
) -> bool:
    """Try once to log in, run nothing, and tell whether the password and code were accepted.

    Raises `Unreachable` if the server gives no answer either way.
    """
    # sshd would read a name only as far as a colon, and either string only as far as a NUL.
    if not password or "\0" in password + code or not re.fullmatch(r"[^\s:\0]+", user):
        return False
    with closing(ParamikoLink(host, port, known_hosts)) as link:
        try:
            return _log_in(
                Authentication(link.connection, host, user), Secrets(password, code), host
            )
        except CannotAnswer:
            return False


def _log_in(login: Authentication, secrets: Secrets, host: str) -> bool:
    server_has_prompts = True
    while not login.done:
        if "keyboard-interactive" in login.methods and server_has_prompts:
            answered = login.prompts_answered
            if not login.try_interactive(secrets.answer):
                if login.prompts_answered > answered:
                    return False
                server_has_prompts = False
        elif "password" in login.methods:
            if not login.try_password(secrets.answer(Prompt("Password"))):
                return False
        elif secrets.password_used:
            return False
        else:
            raise LoginRefused(
                f"{host} does not ask for passwords. Turn on PasswordAuthentication or "
                "KbdInteractiveAuthentication for the portal's address, or sign in another way."
            )
    return secrets.password_used
