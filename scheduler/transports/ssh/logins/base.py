"""A way to get into an account, and the questions that it may have for a person."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from scheduler.transports.ssh.errors import SignInNeeded
from scheduler.transports.ssh.network.hop_chain import Link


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
    """`text` and the labels may be the server's own words."""

    kind: QuestionKind
    host: str
    text: str
    prompts: tuple[Prompt, ...] = ()
    fingerprint: str = ""  # of a host key


# Blocks until it has one answer per prompt. None cancels; anything else trusts a host key.
Ask = Callable[[Question], Sequence[str] | None]


class Login(ABC):
    host: str  # as messages name it
    has_person = False  # someone can be asked to put a refused login right
    max_age_seconds = math.inf
    idle_seconds = math.inf

    @abstractmethod
    def connect(self, link: Link, ask: Ask | None) -> None:
        """Extend `link` to the account. Without `ask`, raise `SignInNeeded` instead of asking."""


def answers_to(question: Question, ask: Ask | None) -> Sequence[str]:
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
