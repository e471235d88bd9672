from django.contrib.auth.models import User
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.urls import reverse

from jobs.pages import states
from scheduler.states import State

LONGEST_ID_IN_ADDRESS = 200
# Where the scheduler cannot say when a job ended, the time when Jobdeck noticed.
ENDED_OR_NOTICED_AT = Coalesce("ended_at", "changed_at")


class QueueEntry(models.Model):
    """A job as its scheduler last reported it. Schedulers reuse ids, so it has its own key."""

    key = models.BigAutoField(primary_key=True)
    cluster = models.CharField(max_length=50)

    # As in scheduler.records.JobRecord.
    scheduler_id = models.TextField()
    submission_id = models.TextField()
    is_range = models.BooleanField()
    task_count = models.BigIntegerField()
    name = models.TextField()
    user = models.TextField()
    group = models.TextField()
    account = models.TextField()
    queue = models.TextField()
    qos = models.TextField()
    state = models.CharField(max_length=20)
    native_state = models.TextField()
    reason = models.TextField()
    cause = models.CharField(max_length=20)
    exit_code = models.IntegerField(null=True)
    signal = models.IntegerField(null=True)
    restarts = models.IntegerField()
    nodes = models.TextField()
    node_count = models.BigIntegerField(null=True)
    cpus = models.BigIntegerField(null=True)
    memory_bytes = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)
    time_limit_seconds = models.BigIntegerField(null=True)
    submitted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    directory = models.TextField()

    # Derived, for lists.
    is_active = models.BooleanField()
    number = models.BigIntegerField()
    task_number = models.BigIntegerField()
    search_text = models.TextField()

    # The mirror's bookkeeping.
    slot = models.TextField()  # what it is recognised by from one listing to the next
    digest = models.CharField(max_length=32)
    is_listed = models.BooleanField()  # the last poll saw it
    changed_at = models.DateTimeField()
    recheck_at = models.DateTimeField(null=True)  # when to ask again how it ended

    class Meta:
        constraints = [
            # Also keeps a worker that stalled and lost its turn from listing a job twice.
            models.UniqueConstraint(
                fields=["cluster", "slot"], condition=Q(is_listed=True), name="entry_listed"
            ),
        ]
        indexes = [
            models.Index(fields=["cluster", "slot"], name="entry_slot"),
            models.Index(fields=["cluster", "submission_id"], name="entry_submission"),
            models.Index(fields=["cluster", "is_active", "user", "state"], name="entry_owner"),
            models.Index(fields=["is_active", "number", "task_number", "key"], name="entry_number"),
            models.Index(F("is_active"), ENDED_OR_NOTICED_AT, F("key"), name="entry_ended"),
            models.Index(
                fields=["recheck_at"], condition=Q(recheck_at__isnull=False), name="entry_recheck"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.scheduler_id}"

    def get_absolute_url(self) -> str:
        return self._address("active:entry")

    @property
    def stop_url(self) -> str:
        return self._address("active:stop")

    @property
    def state_label(self) -> str:
        return states.describe(self.state, self.cause, self.exit_code, self.signal)

    @property
    def is_running(self) -> bool:
        return self.state == State.RUNNING

    def _address(self, route: str) -> str:
        # A range that names thousands of tasks would pass a web server's limit. The key will do.
        fits = len(self.scheduler_id) <= LONGEST_ID_IN_ADDRESS
        shown_id = self.scheduler_id if fits else self.submission_id
        return reverse(route, args=[self.cluster, shown_id], query={"key": self.key})


class Action(models.Model):
    """Something that a user wants done to a job in a queue. A worker carries it out."""

    class Kind(models.TextChoices):
        STOP = "stop"

    class Status(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"

    kind = models.CharField(max_length=20)
    cluster = models.CharField(max_length=50)
    scheduler_id = models.TextField()
    # Empty when the action is for a whole array, or for a job that no poll has seen yet.
    entry = models.ForeignKey(QueueEntry, models.SET_NULL, null=True, related_name="actions")
    requested_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    requested_at = models.DateTimeField(auto_now_add=True)
    claimed_at = models.DateTimeField(null=True)
    status = models.CharField(max_length=20, default=Status.PENDING.value, db_index=True)
    problem = models.TextField(default="")

    def __str__(self) -> str:
        return f"{self.kind} {self.cluster} {self.scheduler_id}"

    def is_for(self, entry: QueueEntry) -> bool:
        if self.entry_id is not None:
            return self.entry_id == entry.key
        return (self.cluster, self.scheduler_id) == (entry.cluster, entry.submission_id)
