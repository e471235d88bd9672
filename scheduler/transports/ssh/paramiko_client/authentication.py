"""Provides the steps of authenticating to one server. The caller decides which to take."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import HungUp
from scheduler.transports.ssh.paramiko_client.connection import NETWORK_ERRORS, EncryptedConnection
from scheduler.transports.ssh.questions import Prompt

# This is long enough to approve a push message on a phone.
STEP_SECONDS = 90

Respond = Callable[[Prompt], str]


@dataclass(frozen=True)
class Challenge:
    """One round of keyboard-interactive prompts, and the future that gets their answers."""

    prompts: tuple[Prompt, ...]
    answers: Future[Sequence[str]]


class Authentication:
    """One login in progress.

    Each `try_` method returns whether its step was accepted. The server may want more steps, until
    `done` is true.
    """

    def __init__(self, connection: EncryptedConnection, host: str, user: str) -> None:
        self._connection = connection
        self._user = user
        self.account = f"{user}@{host}"
        self.methods: Sequence[str] = ()  # The methods that the server would accept next.
        self.prompts_answered = 0
        connection.auth_timeout = STEP_SECONDS
        self._step(lambda: connection.auth_none(user))

    @property
    def done(self) -> bool:
        return self._connection.is_authenticated()

    def try_key(self, key: paramiko.PKey) -> bool:
        try:
            return self._step(lambda: self._connection.auth_publickey(self._user, key))
        except Unreachable:
            if self._connection.is_active():
                raise
            # sshd hangs up after its last refusal, so this must not be retried as an outage.
            raise HungUp(
                f"The server hung up on the login as {self.account}. The account may be locked."
            ) from None

    def try_password(self, password: str) -> bool:
        return self._step(
            lambda: self._connection.auth_password(self._user, password, fallback=False)
        )

    def try_interactive(self, respond: Respond) -> bool:
        # paramiko's limit is for all rounds together, so `_exchange_prompts` has its own.
        self._connection.auth_timeout = math.inf
        try:
            return self._exchange_prompts(respond)
        finally:
            self._connection.auth_timeout = STEP_SECONDS

    def _exchange_prompts(self, respond: Respond) -> bool:
        """Run keyboard-interactive authentication, and call `respond` on this thread.

        paramiko asks for answers on its own thread, where it would swallow exceptions.
        """
        events: SimpleQueue[Challenge | Unreachable | bool] = SimpleQueue()

        def relay(title: str, instructions: str, fields: list[tuple[str, bool]]) -> list[str]:
            prompts = tuple(Prompt(label.strip(), echo) for label, echo in fields)
            challenge = Challenge(prompts, Future())
            events.put(challenge)
            return list(challenge.answers.result())

        def authenticate() -> None:
            try:
                events.put(self._step(lambda: self._connection.auth_interactive(self._user, relay)))
            except Unreachable as error:
                events.put(error)
            except CancelledError:
                return  # `respond` has raised, so nobody waits for the result.

        threading.Thread(target=authenticate, name="ssh-login", daemon=True).start()
        while True:
            try:
                event = events.get(timeout=STEP_SECONDS)
            except Empty:
                raise self._interrupted() from None
            if isinstance(event, bool):
                return event
            if isinstance(event, Unreachable):
                raise event
            try:
                event.answers.set_result(list(map(respond, event.prompts)))
            finally:
                event.answers.cancel()
            self.prompts_answered += len(event.prompts)

    def _step(self, request: Callable[[], Sequence[str]]) -> bool:
        """Send one authentication request, and tell whether the server accepted it."""
        try:
            self.methods = request()
        except paramiko.BadAuthenticationType as error:
            self.methods = error.allowed_types
            return False
        except paramiko.AuthenticationException as error:
            # paramiko raises the same class for a refusal, a time-out and a lost connection.
            if not self._connection.is_active() or "timeout" in str(error):
                raise self._interrupted() from None
            return False
        except NETWORK_ERRORS:
            raise self._interrupted() from None
        finally:
            # paramiko would keep these for as long as the connection lasts.
            if handler := self._connection.auth_handler:
                handler.password = handler.private_key = handler.interactive_handler = None
        return True

    def _interrupted(self) -> Unreachable:
        return Unreachable(f"The login as {self.account} was cut off or timed out. Try again.")
