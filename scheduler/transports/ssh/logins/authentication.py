"""The steps of logging in to one server. Which step to take is for the caller to decide."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import paramiko

from scheduler.model.errors import Unreachable
from scheduler.transports.ssh.errors import LoginRefused
from scheduler.transports.ssh.logins.base import Prompt
from scheduler.transports.ssh.network.hop import NETWORK_ERRORS, Hop

# Long enough to approve a push message on a phone.
STEP_SECONDS = 90

Respond = Callable[[str, tuple[Prompt, ...]], Sequence[str]]


@dataclass(frozen=True)
class Challenge:
    text: str
    prompts: tuple[Prompt, ...]
    answers: Future[Sequence[str]]


class Authentication:
    """Each `try_` method says whether its step was accepted; more may be needed until `done`."""

    def __init__(self, hop: Hop, host: str, user: str) -> None:
        self._hop = hop
        self._user = user
        self.account = f"{user}@{host}"
        self.methods: Sequence[str] = ()  # what the server would take next
        self.prompts_answered = 0
        hop.auth_timeout = STEP_SECONDS
        self._step(lambda: hop.auth_none(user))

    @property
    def done(self) -> bool:
        return self._hop.is_authenticated()

    def try_key(self, key: paramiko.PKey) -> bool:
        try:
            return self._step(lambda: self._hop.auth_publickey(self._user, key))
        except Unreachable:
            if self._hop.is_active():
                raise
            # This is how sshd says no for the last time, so it must not be retried as an outage.
            raise LoginRefused(
                f"The server hung up on the login as {self.account}. The account may be locked, "
                "or too many keys were offered: then name the right one with IdentityFile and "
                "IdentitiesOnly in ~/.ssh/config."
            ) from None

    def try_password(self, password: str) -> bool:
        return self._step(lambda: self._hop.auth_password(self._user, password, fallback=False))

    def try_interactive(self, respond: Respond) -> bool:
        # paramiko's limit would count the person's time too, so `_converse` has its own.
        self._hop.auth_timeout = math.inf
        try:
            return self._converse(respond)
        finally:
            self._hop.auth_timeout = STEP_SECONDS

    def _converse(self, respond: Respond) -> bool:
        """paramiko asks on its own thread, and swallows exceptions there. `respond` runs here."""
        events: SimpleQueue[Challenge | Unreachable | bool] = SimpleQueue()

        def relay(title: str, instructions: str, fields: list[tuple[str, bool]]) -> list[str]:
            prompts = tuple(Prompt(label.strip(), echo) for label, echo in fields)
            challenge = Challenge(f"{title}\n{instructions}".strip(), prompts, Future())
            events.put(challenge)
            return list(challenge.answers.result())

        def authenticate() -> None:
            try:
                events.put(self._step(lambda: self._hop.auth_interactive(self._user, relay)))
            except Unreachable as error:
                events.put(error)
            except CancelledError:
                return  # `respond` raised, and nobody is listening any more

        threading.Thread(target=authenticate, name="ssh-login", daemon=True).start()
        notices = ""
        while True:
            try:
                event = events.get(timeout=STEP_SECONDS)
            except Empty:
                raise self._interrupted() from None
            if isinstance(event, bool):
                return event
            if isinstance(event, Unreachable):
                raise event
            # PAM sends its messages in rounds of their own, which have no prompts.
            notices = f"{notices}\n{event.text}".strip()
            try:
                event.answers.set_result(respond(notices, event.prompts) if event.prompts else ())
            finally:
                event.answers.cancel()
            if event.prompts:
                self.prompts_answered += len(event.prompts)
                notices = ""

    def _step(self, request: Callable[[], Sequence[str]]) -> bool:
        try:
            self.methods = request()
        except paramiko.BadAuthenticationType as error:
            self.methods = error.allowed_types
            return False
        except paramiko.AuthenticationException as error:
            # paramiko raises the same class for a no, for a time-out and for a lost connection.
            if not self._hop.is_active() or "timeout" in str(error):
                raise self._interrupted() from None
            return False
        except NETWORK_ERRORS:
            raise self._interrupted() from None
        finally:
            # paramiko would keep these for as long as the connection lasts.
            if handler := self._hop.auth_handler:
                handler.password = handler.private_key = handler.interactive_handler = None
        return True

    def _interrupted(self) -> Unreachable:
        return Unreachable(f"The login as {self.account} was cut off or timed out. Try again.")
