"""File tasks, unfinished uploads, deleted files that can be restored, and favourite directories."""

import posixpath
import secrets
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from jobs.pages import non_utf8

TRASH_KEPT_FOR = timedelta(days=7)
UPLOAD_KEPT_FOR = timedelta(days=7)


class PathsField(models.JSONField):
    """JSON whose texts may be file names that are not UTF-8."""

    def get_prep_value(self, value: Any) -> Any:
        stored = non_utf8.throughout(value, lambda x: non_utf8.portable(x).replace("\0", "\ufffd"))
        return super().get_prep_value(stored)

    def from_db_value(self, *arguments: Any) -> Any:
        return non_utf8.throughout(super().from_db_value(*arguments), non_utf8.native)


def new_key() -> str:
    return secrets.token_hex(16)


class Clash(models.TextChoices):
    """What happens if a name is taken. `scheduler.file_agent.remote.clashes` has the details."""

    FAIL = "fail"
    REPLACE = "replace"
    SKIP = "skip"
    KEEP_BOTH = "keep-both"


class Action(models.TextChoices):
    COPY = "copy", "Copying"
    MOVE = "move", "Moving"
    DELETE = "delete", "Deleting"
    ARCHIVE = "archive", "Archiving"
    EXTRACT = "extract", "Extracting"
    PERMISSIONS = "permissions", "Changing the permissions of"
    RESTORE = "restore", "Restoring"
    PURGE = "purge", "Deleting for good"


class TaskState(models.TextChoices):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class FileTask(models.Model):
    """Work on files that goes on in the background."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=32, default=new_key)  # It names the task on the cluster.
    cluster = models.CharField(max_length=50)
    action = models.CharField(max_length=20, choices=Action)
    paths = PathsField()
    to = PathsField(default=str)
    to_cluster = models.CharField(max_length=50)
    details = PathsField()  # the rest of what `scheduler.file_agent.remote.actions` needs

    node = models.TextField(default="")  # This is stored before the task is started there.
    is_started = models.BooleanField(default=False)
    plan = PathsField(null=True)  # the names that a copy between clusters has chosen
    is_cancelling = models.BooleanField(default=False)

    state = models.CharField(max_length=10, choices=TaskState, default=TaskState.RUNNING)
    problem = models.TextField(default="")  # While it runs, this says what it is waiting for.
    progress = PathsField(default=dict)
    report = PathsField(default=list)  # Each line has a name, an outcome and a detail.
    is_dismissed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    heard_at = models.DateTimeField(default=timezone.now)  # when the cluster last answered
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=models.Q(state="running"), name="open_file_tasks")
        ]

    def __str__(self) -> str:
        first = posixpath.basename(self.paths[0].rstrip("/"))
        what = first if len(self.paths) == 1 else f"{len(self.paths):,} items"
        return non_utf8.readable(f"{self.get_action_display()} {what}")

    @property
    def is_running(self) -> bool:
        return self.state == TaskState.RUNNING

    @property
    def files_handled(self) -> int:
        return sum(self.progress.get(outcome, 0) for outcome in ("done", "skipped", "failed"))

    @property
    def bytes_per_second(self) -> int:
        seconds = (self.heard_at - self.created_at).total_seconds()
        return int(self.progress.get("bytes", 0) / max(seconds, 1))


class DeletedItem(models.Model):
    """A file or directory that has been renamed into a trash on its own file system."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = PathsField()
    kept = PathsField()  # where it is now
    is_directory = models.BooleanField()
    size = models.BigIntegerField(null=True)  # These two are missing if counting was cut short.
    files = models.BigIntegerField(null=True)
    deleted_at = models.DateTimeField(default=timezone.now)
    deleted_by = models.ForeignKey(FileTask, models.SET_NULL, null=True, related_name="deleted")
    # Only one task at a time may restore or purge it.
    busy_with = models.ForeignKey(FileTask, models.SET_NULL, null=True, related_name="claimed")

    def __str__(self) -> str:
        return non_utf8.readable(self.path)

    @property
    def expires_at(self) -> datetime:
        return self.deleted_at + TRASH_KEPT_FOR


class Upload(models.Model):
    """An upload that can be resumed. What has arrived is in its draft, beside its place."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=32, unique=True, default=new_key)
    cluster = models.CharField(max_length=50)
    path = PathsField()
    draft = PathsField()
    inode = models.TextField()
    length = models.BigIntegerField()
    offset = models.BigIntegerField(default=0)  # as it was last seen
    clash = models.CharField(max_length=10, choices=Clash)
    is_whole = models.BooleanField(default=False)
    touched_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return non_utf8.readable(self.path)

    @property
    def expires_at(self) -> datetime:
        return self.touched_at + UPLOAD_KEPT_FOR


class Favourite(models.Model):
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = PathsField()

    def __str__(self) -> str:
        return non_utf8.readable(posixpath.basename(self.path) or "/")
