"""What a run's job writes down in its marker: its legs, and the jobs that it submits."""

from django.db import models
from django.urls import reverse

from jobs.active.models import Action
from jobs.composer.models.runs import Run
from jobs.pages import states
from jobs.pages.states import Progress
from scheduler.model.states import State


class Marker(models.Model):
    """A run's private folder on the cluster, which only its owner can read, through a worker."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="marker")
    records_legs = models.BooleanField()
    records_submits = models.BooleanField()
    due_at = models.DateTimeField(null=True)  # This is set while there may be news in it.
    is_unreadable = models.BooleanField(default=False)  # Whether the last try failed.
    read_at = models.DateTimeField(null=True)
    # The record of submits is read from this time on, by the clock of the nodes.
    submits_from = models.DateTimeField(null=True)
    # Whether the job was stopped, so that the jobs it has submitted are stopped as they are found.
    stops_children = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(
                fields=["due_at"], condition=models.Q(due_at__isnull=False), name="marker_due"
            )
        ]

    def __str__(self) -> str:
        return str(self.run)


class Leg(models.Model):
    """One start of a run that may continue past its time limit. See `scheduler.in_job.legs`."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="legs")
    task = models.IntegerField()
    node = models.TextField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    ending = models.CharField(max_length=10, default="")
    exit_code = models.IntegerField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return str(self.run)


class ChildJob(models.Model):
    """A job that a run's job has submitted, itself or through another such job."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="children")
    cluster = models.CharField(max_length=50)
    scheduler_id = models.TextField()
    parent_id = models.TextField()  # This is the scheduler's id of the job that submitted it.
    task = models.IntegerField(null=True)  # This is the run's task from which it descends.
    # This is a checksum of the submit's arguments. It is empty if a workflow manager submitted it.
    checksum = models.CharField(max_length=10)
    submitted_at = models.DateTimeField()
    is_same_script = models.BooleanField()  # Whether it runs the job's own script again.
    entry_key = models.BigIntegerField(null=True)  # For an array, this is the key of its batch.
    stop_action = models.ForeignKey(Action, models.SET_NULL, null=True, related_name="+")

    # These fields hold what the scheduler last said of the job.
    name = models.TextField(default="")
    state = models.CharField(max_length=20, default=State.QUEUED.value)
    cause = models.CharField(max_length=20, default="")
    exit_code = models.IntegerField(null=True)
    signal = models.IntegerField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    task_counts = models.JSONField(default=dict)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["run", "scheduler_id"], name="one_child_an_id")
        ]
        indexes = [
            models.Index(fields=["state", "cluster"], name="child_state"),
            models.Index(fields=["cluster", "scheduler_id"], name="child_id"),
            models.Index(
                fields=["ended_at"], condition=models.Q(entry_key=None), name="child_unseen"
            ),
        ]

    def __str__(self) -> str:
        return self.scheduler_id

    @property
    def state_label(self) -> str:
        return states.describe(self.state, self.cause, self.exit_code, self.signal)

    @property
    def progress(self) -> Progress | None:
        return Progress(self.task_counts) if self.task_counts else None

    @property
    def entry_url(self) -> str:
        if not self.entry_key:
            return ""
        place = [self.cluster, self.scheduler_id]
        return reverse("active:entry", args=place, query={"key": self.entry_key})
