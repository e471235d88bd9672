"""Tells a user that their session is ready, is near its time limit, has failed or was ended."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from jobs.background.sending import Task, enqueue
from jobs.composer import notifications
from jobs.composer.notifications import Notification
from jobs.interactive import selectors
from jobs.interactive.models import AppSession, Notice, SessionState
from scheduler.model.states import State
from scheduler.notation.quantities import format_duration

WARN_BEFORE = timedelta(minutes=10)
# A notice is mailed only if no open tab has taken it by then.
MAIL_AFTER = timedelta(seconds=45)


def add(session: AppSession, kind: Notice.Kind) -> None:
    """Store a notice, unless the owner has had the same one since the job last started."""
    restarts = session.run.restarts if session.run else 0
    notice = Notice(
        session=session, kind=kind, restarts=restarts, mail_after=timezone.now() + MAIL_AFTER
    )
    Notice.objects.bulk_create([notice], ignore_conflicts=True)


def awaited(user: User) -> QuerySet[AppSession]:
    """Return the sessions of which a notice is waiting for the user's browser, or may yet come."""
    sessions = AppSession.objects.filter(job__owner=user)
    return sessions.filter(Q(outcome="") | Q(notices__is_delivered=False))


def take_for_browser(user: User) -> Iterator[Notification]:
    for notice in _undelivered().filter(session__job__owner=user)[:20]:
        if _claim(notice) and (notification := _notification_for(notice)):
            yield notification


def recover() -> None:
    """Add the warnings that have become due, and have a worker mail what no browser has taken."""
    warned = Q(notices__kind=Notice.Kind.TIME_LIMIT, notices__restarts=F("ready_restarts"))
    running = AppSession.objects.filter(outcome="", job__current_run__state=State.RUNNING)
    unwarned = running.exclude(pk__in=running.filter(warned)).filter(
        ready_at__isnull=False,
        job__current_run__time_limit_seconds__gt=WARN_BEFORE.total_seconds(),
    )
    for session in selectors.with_runs().filter(pk__in=unwarned):
        deadline = session.run.deadline if session.run else None
        if deadline and deadline - timezone.now() <= WARN_BEFORE:
            add(session, Notice.Kind.TIME_LIMIT)
    if settings.MAIL_DOMAIN and _due_for_mail().exists():
        enqueue(Task.MAIL_APP_NOTICES)


def send_mails() -> None:
    for notice in _due_for_mail():
        owner = notice.session.job.owner
        notification = _claim(notice) and owner.is_active and _notification_for(notice)
        if notification and not notifications.mail(owner, notification):
            retry_at = timezone.now() + notifications.RETRY_MAIL_AFTER
            Notice.objects.filter(pk=notice.pk).update(is_delivered=False, mail_after=retry_at)


def _undelivered() -> QuerySet[Notice]:
    return Notice.objects.filter(is_delivered=False).order_by("pk")


def _due_for_mail() -> QuerySet[Notice]:
    return _undelivered().filter(mail_after__lte=timezone.now())


def _claim(notice: Notice) -> bool:
    return bool(_undelivered().filter(pk=notice.pk).update(is_delivered=True))


def _notification_for(notice: Notice) -> Notification | None:
    """Return what to say, or None if it is no longer true."""
    session = notice.session
    name = "".join(each if each.isprintable() else " " for each in session.job.name[:80])
    address = session.get_absolute_url()
    if notice.kind == Notice.Kind.FAILED:
        return Notification(f"{name} has failed", session.problem, address, "✕")
    if notice.kind == Notice.Kind.ENDED_BY_ADMIN:
        return Notification(f"{name} was ended", session.end_reason, address, "■")
    if session.state is not SessionState.READY or not (run := session.run):
        return None
    seconds = (run.deadline - timezone.now()).total_seconds() if run.deadline else 0
    left = format_duration(max(round(seconds / 60), 1) * 60)
    if notice.kind == Notice.Kind.TIME_LIMIT:
        text = "Save your work. It is ended when it reaches its time limit."
        return Notification(f"{name} has {left} left", text, address, "!")
    text = f"It runs on {run.cluster_title}" + (f", and has {left} left." if run.deadline else ".")
    return Notification(f"{name} is ready", text, address, "✓")
