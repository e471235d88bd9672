from django.contrib.auth.models import User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.urls import reverse

from jobs.pages import states
from jobs.pages.states import Progress
from scheduler.states import State

LONGEST_ID_IN_ADDRESS = 200
# Where the scheduler cannot say when a job ended, the time when Jobdeck noticed.
ENDED_OR_NOTICED_AT = Coalesce("ended_at", "changed_at")


class JobsAndTasks(models.Manager["QueueEntry"]):
    def get_queryset(self) -> models.QuerySet["QueueEntry"]:
        return super().get_queryset().filter(is_batch=False)


class QueueEntry(models.Model):
    """A job as its scheduler last reported it. Schedulers reuse ids, so it has its own key.

    An array, a batch or a job of several steps has one more entry, which sums up its tasks.
    """

    key = models.BigAutoField(primary_key=True)
    cluster = models.CharField(max_length=50)

    # As in scheduler.records.JobRecord.
    scheduler_id = models.TextField()
    submission_id = models.TextField()
    is_range = models.BooleanField()
    task_count = models.BigIntegerField()
    batch_size = models.BigIntegerField(null=True)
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
    site = models.TextField()
    facts = models.JSONField(default=list)
    dependencies = models.JSONField(default=list)
    cpu_seconds = models.BigIntegerField(null=True)
    peak_memory_bytes = models.BigIntegerField(null=True)

    batch = models.ForeignKey("self", models.CASCADE, null=True, related_name="tasks")
    is_batch = models.BooleanField(default=False)
    task_counts = models.JSONField(default=dict)  # of a batch, by state
    task_states = models.TextField(default="")  # their keys, for filters: ,running,held,

    # Derived, for lists.
    is_active = models.BooleanField()
    number = models.BigIntegerField()
    task_number = models.BigIntegerField()
    search_text = models.TextField()

    # The mirror's bookkeeping.
    slot = models.TextField()  # what it is recognised by from one listing to the next
    digest = models.CharField(max_length=32)  # of a batch: empty until it is summed up again
    is_listed = models.BooleanField()  # the last poll saw it
    changed_at = models.DateTimeField()
    recheck_at = models.DateTimeField(null=True)  # when to ask again how it ended
    missing_since = models.DateTimeField(null=True)  # while accounting may only be late
    was_stopped = models.BooleanField(default=False)  # through Jobdeck

    with_batches = models.Manager()
    objects = JobsAndTasks()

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
            models.Index(
                fields=["cluster"], condition=Q(is_batch=True, digest=""), name="entry_stale_batch"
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
    def details_url(self) -> str:
        return self._address("active:details")

    @property
    def progress(self) -> Progress | None:
        return Progress(self.task_counts) if self.task_counts else None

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
    # Empty when the action is for a job that no poll has seen yet.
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
            return self.entry_id in (entry.key, entry.batch_id)
        return (self.cluster, self.scheduler_id) == (entry.cluster, entry.submission_id)


class Inquiry(models.Model):
    """A question that a user has put to the scheduler about their job. It is kept briefly."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="+")
    topic = models.CharField(max_length=20)
    asked_at = models.DateTimeField()
    is_pending = models.BooleanField(default=False)
    # The last answer, which stands while the question is asked again.
    answered_at = models.DateTimeField(null=True)
    answer = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    problem = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "entry", "topic"], name="one_inquiry")
        ]

    def __str__(self) -> str:
        return f"{self.topic} of {self.entry}"
