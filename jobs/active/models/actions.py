"""The models that record a control which a user has requested, and how it went for each job."""

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse

from jobs.active.models.entries import QueueEntry
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from scheduler.model.controls import Control, Order


class Operation(models.Model):
    """One user's request to apply a control to any number of jobs."""

    control = models.CharField(max_length=20)
    signal = models.CharField(max_length=10, default="")
    requested_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    requested_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["requested_by", "requested_at"], name="operation_recent")]

    def __str__(self) -> str:
        return self.control

    def get_absolute_url(self) -> str:
        return reverse("active:operation", args=[self.pk])

    @property
    def order(self) -> Order:
        return Order(Control(self.control), self.signal)

    @property
    def words(self) -> ControlWords:
        return CONTROL_WORDS[Control(self.control)]


class Action(models.Model):
    """An operation's part for one job id, which a worker sends to the scheduler."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"
        UNKNOWN = "unknown"  # the scheduler's answer did not come
        SKIPPED = "skipped"  # it was never sent

    operation = models.ForeignKey(Operation, models.CASCADE, related_name="actions")
    cluster = models.CharField(max_length=50)
    scheduler_id = models.TextField()
    task_count = models.BigIntegerField(default=1)  # how many tasks the id stands for
    # The entry is null if the action is for a job that no poll has seen yet.
    entry = models.ForeignKey(QueueEntry, models.SET_NULL, null=True, related_name="actions")
    # Where and when such a job was submitted, to tell it from a later job with the same id.
    directory = models.TextField(default="")
    accepted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)  # from this time on, it may have been sent
    status = models.CharField(max_length=20, default=Status.PENDING.value, db_index=True)
    problem = models.TextField(default="")
    lacks_rights = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.cluster} {self.scheduler_id}"

    @property
    def went_wrong(self) -> bool:
        return self.status in (self.Status.FAILED, self.Status.UNKNOWN)

    def is_for(self, entry: QueueEntry) -> bool:
        """Tell whether the action is for this entry, or for the whole array that it is in."""
        if self.entry_id is not None and self.entry_id == entry.key:
            return not entry.is_batch or self.scheduler_id == entry.scheduler_id
        is_of_whole = (self.cluster, self.scheduler_id) == (entry.cluster, entry.submission_id)
        return is_of_whole and self.entry_id in (None, entry.batch_id)
