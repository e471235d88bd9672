"""Writes a site's audit log. Views and services report to it through `jobs.auditing`.

An event is never changed. Each of its subjects is changed once, when a worker settles the work that
the subject was waiting for.
"""

import logging
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError, transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils import timezone

from jobs.active.audit_subjects import OUTCOMES
from jobs.active.models import Action, QueueEntry
from jobs.auditing import Event, Outcome, Subject, Work, WorkKind
from jobs.composer.models import Job, OnDemandHome, Run
from jobs.files.models import FileTask, TaskState
from jobs.pages import non_utf8
from portal.accounts.models import AuditEvent, AuditSubject
from scheduler.chunks import in_chunks
from scheduler.model.states import State

logger = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=400)
COMMAND_LINE = "command line"
ABANDONED = "The portal stopped following it before the answer came."


def record(
    request: HttpRequest | None,
    user: str,
    action: str,
    detail: str = "",
    *,
    ok: bool = True,
    origin: str = COMMAND_LINE,
) -> None:
    """Record an event that no view declares. Without a request, `origin` is its address."""
    if settings.SITE:
        outcome = Outcome.DONE if ok else Outcome.REFUSED
        _create(request, user, Event(action, detail=detail, outcome=outcome), origin)


def write(request: HttpRequest, event: Event, **_: Any) -> None:
    """Record a signed-in user's event, or write it to the process's log if the database fails."""
    if not (settings.SITE and request.user.is_authenticated):
        return
    user, subjects = request.user.get_username(), list(event.subjects)
    try:
        with transaction.atomic():
            _add_subjects(_create(request, user, event).pk, subjects)
    except OperationalError:
        # The change may have been made, so the response must not report a failure.
        jobs = [(each.name, each.cluster, each.scheduler_id) for each in subjects[:100]]
        summary = (user, event.action, event.detail[:1000], str(event.outcome), jobs)
        logger.error("Not in the audit log: %r", summary)


@transaction.atomic
def write_noticed(user: User, event: Event, **_: Any) -> None:
    if settings.SITE:
        stored = _create(None, user.get_username(), event, "the portal")
        _add_subjects(stored.pk, list(event.subjects))


def update(
    work: Work,
    outcome: Outcome = Outcome.WAITING,
    reason: str = "",
    scheduler_id: str = "",
    successor: Work | None = None,
    **_: Any,
) -> None:
    """Settle the subjects that wait for the work, or have them wait for its successor."""
    if not settings.SITE:
        return
    changes = {"outcome": outcome, "reason": _storable(reason, 1000)}
    if scheduler_id:
        changes |= {"scheduler_id": scheduler_id, "job_number": job_number(scheduler_id)}
    if successor:
        changes |= {"work_kind": successor.kind, "work_key": successor.key}  # type: ignore[dict-item]
    # A submit whose reply was lost can still be found in the queue, so its unknown outcome may be
    # replaced.
    open_outcomes = [Outcome.WAITING, *([Outcome.UNKNOWN] if scheduler_id else [])]
    _subjects_of(work).filter(outcome__in=open_outcomes).update(**changes)


def add_created_job(work: Work, subject: Subject, **_: Any) -> None:
    """Add a job that a worker has created to the event that first requested the work."""
    if settings.SITE and (waiting := _subjects_of(work).filter(outcome=Outcome.WAITING).first()):
        _add_subjects(waiting.event_id, [subject])


def settle_finished_work() -> None:
    """Copy the outcomes of finished actions, and mark other work that has ended as unknown."""
    waiting = AuditSubject.objects.filter(outcome=Outcome.WAITING)
    if not (settings.SITE and waiting.exists()):
        return
    action = Action.objects.filter(pk=OuterRef("work_key"))
    for status, outcome in OUTCOMES.items():
        if outcome is not Outcome.WAITING:
            ended = waiting.filter(Exists(action.filter(status=status)), work_kind=WorkKind.ACTION)
            ended.update(outcome=outcome, reason=Subquery(action.values("problem")))
    submitting = Run.objects.filter(state=State.SUBMITTING)
    under_way: dict[WorkKind, QuerySet[Any]] = {
        WorkKind.ACTION: Action.objects.all(),
        WorkKind.SUBMIT: submitting,
        WorkKind.STOP: submitting,
        WorkKind.DELETION: Job.objects.exclude(deletion=""),
        WorkKind.FILE_TASK: FileTask.objects.filter(state=TaskState.RUNNING),
        WorkKind.IMPORT: OnDemandHome.objects.exclude(pending_since=None),
    }
    for kind, rows in under_way.items():
        ended = waiting.filter(~Exists(rows.filter(pk=OuterRef("work_key"))), work_kind=kind)
        ended.update(outcome=Outcome.UNKNOWN, reason=ABANDONED)


def forget_old_events() -> None:
    AuditEvent.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def job_number(scheduler_id: str) -> str:
    """Return the part of an id that an array shares with its tasks: 44 of 44_3 or 44[3].head."""
    found = re.match(r"[0-9]{1,20}(?=$|[_.+\[])", scheduler_id)
    return found[0] if found else ""


def _create(
    request: HttpRequest | None, user: str, event: Event, origin: str = COMMAND_LINE
) -> AuditEvent:
    return AuditEvent.objects.create(
        user=_storable(user, 200),
        address=_storable(address_of(request), 60) if request else origin,
        action=event.action,
        detail=_storable(event.detail, 1000),
        outcome=event.outcome or Outcome.UNKNOWN,
        reason=event.reason,
    )


def _add_subjects(event_id: int, subjects: Sequence[Subject]) -> None:
    for batch in in_chunks(subjects):
        job_keys = _job_keys_by_entry(batch)
        AuditSubject.objects.bulk_create(
            AuditSubject(
                event_id=event_id,
                name=_storable(each.name, 200),
                owner=_storable(each.owner, 200),
                cluster=_storable(each.cluster, 50),
                scheduler_id=_storable(each.scheduler_id, 1000),
                job_number=job_number(each.scheduler_id),
                job_key=each.job_key or job_keys.get(each.entry_key),
                work_kind=each.work.kind if each.work else "",
                work_key=each.work.key if each.work else None,
                outcome=each.outcome or "",
                reason=_storable(each.reason, 1000),
            )
            for each in batch
        )


def _job_keys_by_entry(subjects: Sequence[Subject]) -> dict[int | None, int]:
    """Map each subject's queue entry to the key of the job in My Jobs that it is a run of."""
    keys = {each.entry_key for each in subjects if each.entry_key}
    runs = Run.objects.filter(
        entry_key__in=keys,
        # The next two conditions are redundant, but they let the database use an index.
        cluster__in={each.cluster for each in subjects},
        scheduler_id__in=QueueEntry.with_batches.filter(key__in=keys).values("submission_id"),
    )
    return dict(runs.values_list("entry_key", "job"))


def _subjects_of(work: Work) -> QuerySet[AuditSubject]:
    return AuditSubject.objects.filter(work_kind=work.kind, work_key=work.key).order_by("pk")


def _storable(text: str, length: int) -> str:
    return non_utf8.readable(text[:length])
