"""What a login may ask of a person."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum


class QuestionKind(StrEnum):
    HOST_KEY = "host_key"
    SECRET = "secret"
    CONFIRMATION = "confirmation"
    NOTICE = "notice"  # It needs no answer, but perhaps an action, such as touching a key.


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
# None cancels the login, and any other result means yes. For a notice it returns at once.
Ask = Callable[[Question], Sequence[str] | None]
