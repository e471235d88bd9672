"""Defines a way to log in to an account, and the prompts that it may show to a person."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from scheduler.transports.ssh.errors import SignInNeeded
from scheduler.transports.ssh.network.hop_chain import HopChain


class QuestionKind(StrEnum):
    HOST_KEY = "host_key"
    SECRET = "secret"


@dataclass(frozen=True)
class Prompt:
    label: str
    echo: bool = False

    @property
    def title(self) -> str:
        return self.label.rstrip(": ")


@dataclass(frozen=True)
class Question:
    """What a login needs from a person. `text` and the labels may be the server's own words."""

    kind: QuestionKind
    host: str
    text: str
    prompts: tuple[Prompt, ...] = ()
    fingerprint: str = ""  # It is set if the question is whether to trust a host key.


# This shows a question to a person, and blocks until it has one answer for each prompt. Returning
# None cancels the login. For a host key, any other result means that the key is trusted.
Ask = Callable[[Question], Sequence[str] | None]


class Login(ABC):
    """A way to reach an account and authenticate to it, which is used for each connection."""

    host: str  # The host's name, as messages show it.
    has_person = False  # Whether a person can be asked to put a refused login right.
    max_age_seconds = math.inf
    idle_seconds = math.inf

    @abstractmethod
    def connect(self, chain: HopChain, ask: Ask | None) -> None:
        """Extend `chain` to the account. Without `ask`, raise `SignInNeeded` instead of asking."""


def answers_to(question: Question, ask: Ask | None) -> Sequence[str]:
    """Return a person's answers. Raises `SignInNeeded` if there is nobody, or they cancel."""
    if ask is None:
        if question.kind is QuestionKind.HOST_KEY:
            raise SignInNeeded(f"{question.host} is a new host. Sign in to check its key.")
        raise SignInNeeded(
            f"{question.host} needs a password, a passphrase or a code. Sign in to enter it."
        )
    answers = ask(question)
    if answers is None:
        raise SignInNeeded(f"Signing in to {question.host} was cancelled. Sign in to try again.")
    if question.prompts and len(answers) != len(question.prompts):
        raise ValueError("There must be one answer for each prompt.")
    return answers
