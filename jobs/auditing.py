"""How views and services tell a site's audit log what was asked for, and what came of it.

A view that takes a changing method is declared with `action` or `exempt`, and answers 405 without.
It ends with `done`, `refused` or `skip`, unless it raises an error or leaves the work to a worker.
A service that leaves work to a worker calls `requested`, and the worker calls `settle`.

The log itself is in `portal.accounts`, which the apps cannot import, so it listens to signals.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from django.db import models, transaction
from django.dispatch import Signal
from django.http import HttpRequest

View = TypeVar("View", bound=Callable[..., Any])
Describe = Callable[[HttpRequest, Mapping[str, Any]], None]  # is given the route's arguments

INVALID = "The input was not valid."
CHANGED_ELSEWHERE = "It had been changed elsewhere."

event_happened = Signal()
work_changed = Signal()
subject_made = Signal()


class Outcome(models.TextChoices):
    DONE = "done"
    WAITING = "waiting"  # for a worker
    REFUSED = "refused"
    SKIPPED = "skipped"  # it was never sent to the scheduler
    FAILED = "failed"  # only a part may have been done
    UNKNOWN = "unknown"  # it may have been done
    # Of an event whose jobs have an outcome each, and of what version 0.2.0 recorded.
    REQUESTED = "requested"


class Kind(StrEnum):
    """The kinds of work that a request leaves to a worker."""

    SUBMIT = "submit"  # of a run
    STOP = "stop"  # of a run, until it has an action
    ACTION = "action"
    DELETION = "deletion"  # of a job
    IMPORT = "import"


class Work(NamedTuple):
    kind: Kind
    key: int


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A job or another thing that an event concerns, as it is named at that moment."""

    name: str = ""
    owner: str = ""
    cluster: str = ""
    scheduler_id: str = ""
    job_key: int | None = None  # in My Jobs
    entry_key: int | None = None  # in the queue; of a task, that of its array
    work: Work | None = None  # which will settle its outcome
    outcome: Outcome | None = None
    reason: str = ""


@dataclass
class Event:
    """`detail` may have names and paths, but no other value of a form and nothing from a file."""

    action: str
    subjects: Iterable[Subject] = ()
    detail: str = ""
    outcome: Outcome | None = None
    reason: str = ""


@dataclass
class AuditedRequest:
    request: HttpRequest
    event: Event = field(default_factory=lambda: Event(""))
    is_due: bool = False  # its event is to be written when it has been answered


@dataclass(frozen=True)
class Declaration:
    action: str = ""  # empty if the view is exempt
    describe: Describe | None = None
    only_if: Callable[[HttpRequest], bool] | None = None


_current: ContextVar[AuditedRequest | None] = ContextVar("audited_request", default=None)


def action(
    name: str,
    describe: Describe | None = None,
    only_if: Callable[[HttpRequest], bool] | None = None,
) -> Callable[[View], View]:
    """Declare what a view does. A request for which `only_if` is false only previews it.

    `describe` runs before the view, so that a refusal also names what was asked for.
    """
    return _declaring(Declaration(name, describe, only_if))


def exempt(why: str) -> Callable[[View], View]:
    """Declare that a view's requests make no event. `why` is for the reader of the view."""
    return _declaring(Declaration())


def _declaring(declaration: Declaration) -> Callable[[View], View]:
    def declare(view: Any) -> Any:
        view.audit_declaration = declaration
        return view

    return declare


def declaration_of(view: Callable[..., Any]) -> Declaration | None:
    return getattr(view, "audit_declaration", None)


@contextmanager
def following(request: HttpRequest) -> Iterator[AuditedRequest]:
    """Collect what is said about the request while it is answered."""
    audited = AuditedRequest(request)
    token = _current.set(audited)
    try:
        yield audited
    finally:
        _current.reset(token)


def begin(declaration: Declaration, arguments: Mapping[str, Any]) -> None:
    """Start the event of a request that is about to reach a view with this declaration."""
    audited = _current.get()
    if not (audited and declaration.action):
        return
    if declaration.only_if is None or declaration.only_if(audited.request):
        audited.event.action, audited.is_due = declaration.action, True
        if declaration.describe:
            declaration.describe(audited.request, arguments)


def about(*subjects: Subject, detail: str = "", action: str = "") -> None:
    """Say what the request concerns, or name its action more exactly."""
    if audited := _current.get():
        event = audited.event
        event.subjects = subjects or event.subjects
        event.detail, event.action = detail or event.detail, action or event.action


def done(*subjects: Subject, detail: str = "") -> None:
    about(*subjects, detail=detail)
    conclude(Outcome.DONE)


def refused(reason: str) -> None:
    """Say that the request was refused, although its answer is a page like any other."""
    conclude(Outcome.REFUSED, reason)


def conclude(outcome: Outcome, reason: str = "") -> None:
    if audited := _current.get():
        audited.event.outcome, audited.event.reason = outcome, reason


def skip() -> None:
    """Say that the request has turned out to ask for no change, as a dry run does."""
    if audited := _current.get():
        audited.is_due = False


def also_done(action: str, *subjects: Subject, detail: str = "") -> None:
    """Record a step that stands, whatever becomes of the rest of the request."""
    if audited := _current.get():
        event = Event(action, subjects, detail, Outcome.DONE)
        event_happened.send(None, request=audited.request, event=event)


def requested(action: str, subjects: Iterable[Subject], detail: str = "") -> None:
    """Record work for a worker, in place of the request's own event.

    This is called in the transaction that stores the intent, so the event exists before a worker
    can settle it, and only if the intent does. A worker that resumes the work records nothing.
    """
    if audited := _current.get():
        event = Event(action, subjects, detail, Outcome.REQUESTED)
        event_happened.send(None, request=audited.request, event=event)
        transaction.on_commit(skip)


def settle(work: Work, outcome: Outcome, reason: str = "", scheduler_id: str = "") -> None:
    """Record what came of the work. An outcome that is known is never changed."""
    work_changed.send(None, work=work, outcome=outcome, reason=reason, scheduler_id=scheduler_id)


def made(work: Work, subject: Subject) -> None:
    """Record a job that the work has made, so that a search for the job finds the request."""
    subject_made.send(None, work=work, subject=subject)


def pass_on(work: Work, successor: Work, scheduler_id: str) -> None:
    """Have the subjects that wait for `work` wait for its successor instead."""
    work_changed.send(None, work=work, successor=successor, scheduler_id=scheduler_id)
