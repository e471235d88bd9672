"""A section of a message, and the ways in which its text is laid out and made safe to send."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from jobs.active.queries.query_requests import Answer
from jobs.interactive.models import AppSession
from jobs.pages import non_utf8
from scheduler.model.errors import NotFound
from scheduler.workspace.logs import TERMINAL_CODES

T = TypeVar("T")

MAX_CHARACTERS = 50_000
HIDDEN = "(hidden)"
# Jobdeck's own secrets and tokens are long hexadecimal numbers, as are Jupyter's. They are found by
# that shape, because the file that names them may be gone or out of reach.
_GENERATED_SECRET = re.compile(r"[0-9a-f]{48,}")
_NAMED_SECRET = re.compile(
    r"""((?:token|password|passwd|secret|api[_-]?key)["']?[ \t]*[=:][ \t]*["']?|bearer[ ]+)"""
    r"""[^\s&"']+""",
    re.IGNORECASE,
)


class NotAnsweredYet(Exception):
    """A worker is still asking the scheduler, so the page must ask again."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    has_failed: bool = False  # Whether the text only says why the fact could not be read.

    @property
    def rows(self) -> int:
        return self.text.count("\n") + 1


def unreadable(title: str, problem: Exception) -> Section:
    return Section(title, f"This could not be read. {problem}", has_failed=True)


def answered(answer: Answer[T]) -> T:
    """Return a query's value, or raise what tells why there is none."""
    if answer.value is not None:
        return answer.value
    if answer.is_pending:
        raise NotAnsweredYet
    raise NotFound(answer.problem or "The scheduler has said nothing about it.")


def labelled(facts: Iterable[tuple[str, object]]) -> str:
    """Return a line for each fact that has a value."""
    return "\n".join(
        f"{label}: {in_utc(value) if isinstance(value, datetime) else value}"
        for label, value in facts
        if value not in (None, "")
    )


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def without_secrets(text: str, session: AppSession | None) -> str:
    """Hide an app's secrets, and the key in its address. A job's text is left as it is."""
    if session is None:
        return text
    text = text.replace(session.key, HIDDEN)
    return _NAMED_SECRET.sub(rf"\g<1>{HIDDEN}", _GENERATED_SECRET.sub(HIDDEN, text))


def tidied(section: Section, session: AppSession | None) -> Section:
    """Return the section as a text field can hold it: readable, and of a limited length."""
    text = non_utf8.readable(TERMINAL_CODES.sub("", section.text)).replace("\r\n", "\n")
    text = without_secrets(text, session).rstrip()
    if (excess := len(text) - MAX_CHARACTERS) > 0:
        text = f"{text[:MAX_CHARACTERS]}\n[{excess:,} more characters are left out.]"
    return Section(section.title, text, section.has_failed)
