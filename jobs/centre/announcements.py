"""Posts, changes and dismisses announcements, and finds those that a user is to see."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from jobs.centre import config
from jobs.centre.centre_file import Centre, ListedAnnouncement, digest_of
from jobs.centre.models import Announcement, Dismissal, Level, PostedFromFile
from jobs.pages import changes
from jobs.prepared_queries import Prepared
from scheduler.model.errors import NotFound

FILE_AUTHOR = "centre.toml"
MOST_URGENT_FIRST = [Level.DANGER, Level.WARNING, Level.SUCCESS, Level.INFO]

_posted_for: Centre | None = None  # The settings whose announcements this process has posted.


@dataclass(frozen=True)
class Shown:
    announcements: list[Announcement]
    seconds_to_change: float | None  # The time until the next one starts or ends.


def shown_to(user: User) -> Shown:
    post_from_file()
    now = timezone.now()
    found = _undismissed(user.pk, now)
    started = [each for each in found if each.starts_at <= now]
    started.sort(key=lambda each: MOST_URGENT_FIRST.index(Level(each.level)))
    moments = [at for each in found for at in (each.starts_at, each.ends_at) if at and at > now]
    return Shown(started, (min(moments) - now).total_seconds() if moments else None)


@Prepared
def _undismissed(user_id: int, now: datetime) -> QuerySet[Announcement]:
    dismissed = Dismissal.objects.filter(
        user=user_id, announcement=OuterRef("pk"), version=OuterRef("version")
    )
    return (
        Announcement.objects.filter(Q(ends_at=None) | Q(ends_at__gt=now))
        .filter(Q(is_dismissible=False) | ~Exists(dismissed))
        .order_by("-starts_at", "pk")
    )


def get(announcement_id: int, *, lock: bool = False) -> Announcement:
    rows = Announcement.objects.select_for_update() if lock else Announcement.objects.all()
    if found := rows.filter(pk=announcement_id).first():
        return found
    raise NotFound("That announcement has been deleted.")


def post(author: str, **values: Any) -> Announcement:
    announcement = Announcement.objects.create(author=author, **values)
    changes.announce_to_all(changes.ANNOUNCEMENTS)
    return announcement


def change(announcement: Announcement, **values: Any) -> None:
    """Store new values. The caller holds the row's lock."""
    if digest_of(values.get("text", announcement.text)) != digest_of(announcement.text):
        values["version"] = announcement.version + 1
    Announcement.objects.filter(pk=announcement.pk).update(**values)
    changes.announce_to_all(changes.ANNOUNCEMENTS)


def end(announcement_id: int) -> None:
    now = timezone.now()
    Announcement.objects.filter(pk=announcement_id).exclude(ends_at__lte=now).update(ends_at=now)
    changes.announce_to_all(changes.ANNOUNCEMENTS)


@transaction.atomic
def delete(announcement_id: int) -> None:
    get(announcement_id, lock=True).delete()
    changes.announce_to_all(changes.ANNOUNCEMENTS)


@transaction.atomic
def dismiss(user: User, announcement_id: int, version: int) -> None:
    """Hide from the user the version that they saw, if the announcement still has it."""
    rows = Announcement.objects.filter(pk=announcement_id, version=version, is_dismissible=True)
    if announcement := rows.select_for_update().first():
        Dismissal.objects.get_or_create(user=user, announcement=announcement, version=version)
        changes.announce(changes.ANNOUNCEMENTS, user=user.pk)


def post_from_file() -> None:
    """Post each new entry of centre.toml once, and end the announcements of those that are gone."""
    global _posted_for
    centre = config.current()
    if centre is _posted_for or centre.problem or centre.announcements is None:
        return
    listed = {_digest(each): each for each in centre.announcements}
    for gone in PostedFromFile.objects.exclude(pk__in=listed):
        if gone.announcement_id:
            end(gone.announcement_id)
        gone.delete()
    for digest, entry in listed.items():
        with transaction.atomic():
            record, is_new = PostedFromFile.objects.get_or_create(pk=digest)
            if is_new:
                record.announcement = post(
                    FILE_AUTHOR,
                    text=entry.text,
                    level=entry.level,
                    is_dismissible=entry.dismissible,
                )
                record.save()
    _posted_for = centre


def _digest(entry: ListedAnnouncement) -> str:
    return digest_of(f"{entry.level} {entry.dismissible} {entry.text}")
