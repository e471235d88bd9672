"""Lets views and services tell a site's audit log what a user requested, and its outcome.

A view that accepts a method such as POST must be declared with `action` or `exempt`, or it answers
405. It ends by calling `done`, `refused` or `skip`, unless it raises an error or leaves the work to
a worker. A service that leaves work to a worker calls `requested`, and the worker calls `settle`.

The log itself is in `portal.accounts`, which the apps cannot import, so it listens to this module's
signals.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from django.contrib.auth.models import User
from django.db import models, transaction
from django.dispatch import Signal
from django.http import HttpRequest

View = TypeVar("View", bound=Callable[..., Any])
# A function that says what a request concerns, given the request and its route's arguments.
Describe = Callable[[HttpRequest, Mapping[str, Any]], None]

INVALID = "The input was not valid."
CHANGED_ELSEWHERE = "It had been changed elsewhere."

event_happened = Signal()
event_noticed = Signal()
work_changed = Signal()
subject_created = Signal()


class Outcome(models.TextChoices):
    DONE = "done"
    WAITING = "waiting"  # A worker has yet to finish the work.
    REFUSED = "refused"
    SKIPPED = "skipped"  # The request was never sent to the scheduler.
    FAILED = "failed"  # A part of the work may have been done.
    UNKNOWN = "unknown"  # The work may have been done.
    # This is the outcome of an event whose jobs each have an outcome of their own, and of the
    # events that version 0.2.0 recorded.
    REQUESTED = "requested"


class WorkKind(StrEnum):
    """The kinds of work that a request leaves to a worker."""

    SUBMIT = "submit"  # The key is that of a run.
    STOP = "stop"  # The key is that of a run, until an action takes over the stop.
    ACTION = "action"
    DELETION = "deletion"  # The key is that of a job.
    IMPORT = "import"
    FILE_TASK = "file-task"


class Work(NamedTuple):
    """A piece of background work, identified by its kind and by the key of its database row."""

    kind: WorkKind
    key: int


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A job or another thing that an event concerns, with the names that it has at that moment."""

    name: str = ""
    owner: str = ""
    cluster: str = ""
    scheduler_id: str = ""
    job_key: int | None = None  # The job's key in My Jobs.
    # The queue entry's key. For a task, it is the key of the task's array.
    entry_key: int | None = None
    work: Work | None = None  # The background work that will decide this subject's outcome.
    outcome: Outcome | None = None
    reason: str = ""


@dataclass
class Event:
    """One entry of the audit log, before it is stored.

    `detail` may hold names and paths, but no other value of a form and nothing from a file.
    """

    action: str
    subjects: Iterable[Subject] = ()
    detail: str = ""
    outcome: Outcome | None = None
    reason: str = ""


@dataclass
class AuditedRequest:
    """A request that is being answered, and the event that its view is filling in."""

    request: HttpRequest
    event: Event = field(default_factory=lambda: Event(""))
    is_due: bool = False  # Whether to write the event once the request has been answered.


@dataclass(frozen=True)
class Declaration:
    """What `action` or `exempt` has declared about a view."""

    action: str = ""  # It is empty if the view is exempt.
    describe: Describe | None = None
    only_if: Callable[[HttpRequest], bool] | None = None


_current: ContextVar[AuditedRequest | None] = ContextVar("audited_request", default=None)


def action(
    name: str,
    describe: Describe | None = None,
    only_if: Callable[[HttpRequest], bool] | None = None,
) -> Callable[[View], View]:
    """Declare the action under which a view's requests appear in the audit log.

    `describe` runs before the view, so that the event of a refused request also names what was
    requested. A request for which `only_if` returns false is only a preview, and makes no event.
    """
    return _decorator_for(Declaration(name, describe, only_if))


def exempt(why: str) -> Callable[[View], View]:
    """Declare that a view's requests make no event. `why` only informs the view's readers."""
    return _decorator_for(Declaration())


def _decorator_for(declaration: Declaration) -> Callable[[View], View]:
    def declare(view: Any) -> Any:
        view.audit_declaration = declaration
        return view

    return declare


def declaration_of(view: Callable[..., Any]) -> Declaration | None:
    return getattr(view, "audit_declaration", None)


@contextmanager
def collect_event(request: HttpRequest) -> Iterator[AuditedRequest]:
    """Collect what views and services report about the request while the block answers it."""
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
    """Name the subjects and detail of the request's event, or give it a more exact action."""
    if audited := _current.get():
        event = audited.event
        event.subjects = subjects or event.subjects
        event.detail, event.action = detail or event.detail, action or event.action


def subject_so_far() -> Subject | None:
    """Return the first subject that has been named for the request's event."""
    audited = _current.get()
    return next(iter(audited.event.subjects), None) if audited else None


def done(*subjects: Subject, detail: str = "") -> None:
    """Report that the request has made its change."""
    about(*subjects, detail=detail)
    conclude(Outcome.DONE)


def refused(reason: str) -> None:
    """Report that the request was refused, although its response has a normal status."""
    conclude(Outcome.REFUSED, reason)


def conclude(outcome: Outcome, reason: str = "") -> None:
    """Set the outcome of the request's event."""
    if audited := _current.get():
        audited.event.outcome, audited.event.reason = outcome, reason


def skip() -> None:
    """Write no event, because the request has turned out to change nothing, as in a dry run."""
    if audited := _current.get():
        audited.is_due = False


def also_done(action: str, *subjects: Subject, detail: str = "") -> None:
    """Record a finished step as its own event, whatever becomes of the rest of the request."""
    if audited := _current.get():
        event = Event(action, subjects, detail, Outcome.DONE)
        event_happened.send(None, request=audited.request, event=event)


def noticed(user: User, event: Event) -> None:
    """Record something that has happened to a user's work without any request."""
    event_noticed.send(None, user=user, event=event)


def requested(action: str, subjects: Iterable[Subject], detail: str = "") -> None:
    """Record that work was left to a worker, in place of the request's own event.

    Call this in the transaction that stores the work. The event then exists before a worker can
    settle it, and only if the work was stored. A worker that resumes the work records nothing.
    """
    if audited := _current.get():
        event = Event(action, subjects, detail, Outcome.REQUESTED)
        event_happened.send(None, request=audited.request, event=event)
        transaction.on_commit(skip)


def settle(work: Work, outcome: Outcome, reason: str = "", scheduler_id: str = "") -> None:
    """Record the outcome of background work. An outcome that is already known is never changed."""
    work_changed.send(None, work=work, outcome=outcome, reason=reason, scheduler_id=scheduler_id)


def record_created(work: Work, subject: Subject) -> None:
    """Record a job that background work has created, so that a search for it finds the request."""
    subject_created.send(None, work=work, subject=subject)


def hand_over(work: Work, successor: Work, scheduler_id: str) -> None:
    """Have the subjects that wait for `work` wait for its successor instead."""
    work_changed.send(None, work=work, successor=successor, scheduler_id=scheduler_id)
