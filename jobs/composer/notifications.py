"""Notifies users that a job has ended, once in the browser and once by e-mail."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from jobs.active.explanations import reasons
from jobs.active.models import QueueEntry
from jobs.background.sending import Task, enqueue
from jobs.centre.mail import sender
from jobs.clusters.config import registry
from jobs.composer import selectors
from jobs.composer.models import Job, Run, Watch
from scheduler.model.errors import Conflict
from scheduler.model.states import FINAL_STATES, State

logger = logging.getLogger(__name__)

_RUN_HAS_ENDED = Q(run__state__in=FINAL_STATES, run__job__tasks_state__in=["", *FINAL_STATES])
HAS_ENDED = _RUN_HAS_ENDED | Q(entry__is_active=False)
RETRY_MAIL_AFTER = timedelta(minutes=5)
KEPT_FOR = timedelta(days=7)  # This is counted from the job's end.


@dataclass(frozen=True)
class Notification:
    title: str
    text: str
    address: str
    mark: str  # This symbol is put in the title of the browser's tab.


@transaction.atomic
def watch_job(job: Job, is_wanted: bool) -> None:
    """Turn notifications on or off for the job's current run and for every later run."""
    job = selectors.lock(job)
    Job.objects.filter(pk=job.pk).update(notifies=is_wanted)
    if not is_wanted:
        Watch.objects.filter(run__job=job).delete()
    elif job.is_active:
        Watch.objects.get_or_create(user=job.owner, run=job.current_run)


def watch_entry(user: User, entry: QueueEntry, is_wanted: bool) -> None:
    """Turn notifications on or off for a queue entry. Watching a task watches its whole array."""
    if run := selectors.run_of_entry(user, entry.key):
        watch_job(run.job, is_wanted)
    elif not is_wanted:
        Watch.objects.filter(user=user, entry=entry.batch or entry).delete()
    elif (entry.batch or entry).is_active:
        Watch.objects.get_or_create(user=user, entry=entry.batch or entry)
    else:
        raise Conflict("The job has already ended.")


def is_watched(user: User, entry: QueueEntry, run: Run | None) -> bool:
    if run:
        return run.job.notifies
    return Watch.objects.filter(user=user, entry=entry.batch_id or entry.key).exists()


def not_yet_shown(user: User) -> QuerySet[Watch]:
    return Watch.objects.filter(user=user, shown_at=None)


def take_for_browser(user: User) -> Iterator[Notification]:
    """Yield the user's new notifications and mark them as shown, so only one tab gets each."""
    for watch in not_yet_shown(user).filter(HAS_ENDED).order_by("pk")[:20]:
        if not_yet_shown(user).filter(pk=watch.pk).update(shown_at=timezone.now()):
            yield _notification_for(watch)


def email_address_of(user: User) -> str:
    """Return the user's e-mail address, or an empty string if no mail can be sent to them.

    An account from a directory service may have an address as its user name already.
    """
    name = user.username
    address = name if "@" in name else f"{name}@{settings.MAIL_DOMAIN}"
    try:
        validate_email(address)
    except ValidationError:
        return ""
    return address if settings.MAIL_DOMAIN else ""


def due_for_mail() -> QuerySet[Watch]:
    is_due = Q(mail_after=None) | Q(mail_after__lt=timezone.now())
    found = Watch.objects.filter(HAS_ENDED, is_due, is_mailed=False, user__is_active=True)
    return found if settings.MAIL_DOMAIN else found.none()


def recover() -> None:
    """Have a worker send the e-mails that are due, including those that failed earlier."""
    if due_for_mail().exists():
        enqueue(Task.SEND_MAILS)


def send_mails() -> None:
    for watch in due_for_mail().select_related("user").order_by("pk"):
        # The row is marked before the mail is sent. A worker that dies then loses one message, but
        # never sends one twice.
        row = Watch.objects.filter(pk=watch.pk)
        if not row.filter(is_mailed=False, mail_after=watch.mail_after).update(is_mailed=True):
            continue
        if not mail(watch.user, _notification_for(watch)):
            row.update(is_mailed=False, mail_after=timezone.now() + RETRY_MAIL_AFTER)


def mail(user: User, notification: Notification) -> bool:
    """Send a notification by e-mail. Return False if that is worth another try later."""
    if not (address := email_address_of(user)):
        logger.warning("No e-mail address can be made of the name %r", user.username)
        return True
    origin = settings.SITE.origin if settings.SITE else ""
    prefix = settings.SITE.prefix if settings.SITE else ""
    link = f"{origin}{prefix}{notification.address.removeprefix(prefix)}"
    try:
        send_mail(notification.title, f"{notification.text}\n\n{link}\n", sender(), [address])
    except OSError as problem:
        logger.warning("No e-mail could be sent to %s: %s", address, problem)
        return False
    return True


def forget_old() -> None:
    cutoff = timezone.now() - KEPT_FOR
    is_old = Q(run__job__updated_at__lt=cutoff) | Q(entry__changed_at__lt=cutoff)
    Watch.objects.filter(HAS_ENDED, is_old).delete()


def _notification_for(watch: Watch) -> Notification:
    job = watch.run or watch.entry
    assert job
    entry = watch.entry
    if watch.run:
        entry = QueueEntry.with_batches.filter(key=watch.run.entry_key or 0).first()
    place = registry.title_of(job.cluster)
    sentences = [f"Job {job.scheduler_id} on {place}." if job.scheduler_id else f"On {place}."]
    # A rerun has only some of the job's tasks, but the notification reports on all of them.
    whole = job.job if isinstance(job, Run) and job.job.current_run_id == job.pk else job
    if progress := whole.progress:
        sentences.append(f"Of its {progress.total:,} tasks, {progress.summary}.")
    elif entry and (explanation := reasons.explain(entry)):
        sentences += [explanation.sentence, explanation.advice]
    name = "".join(each if each.isprintable() else " " for each in job.name[:80])
    return Notification(
        title=f"{name}: {whole.state_label.replace(':', ',')}",
        text=" ".join(sentences),
        address=(job.job if isinstance(job, Run) else job).get_absolute_url(),
        mark={State.COMPLETED: "✓", State.FAILED: "✕"}.get(State(whole.state), "■"),
    )
