from datetime import datetime

from django.contrib.auth.models import User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.urls import reverse

from jobs.pages import states
from jobs.pages.controls import CONTROL_WORDS, ControlWords
from jobs.pages.states import Progress
from scheduler.model.controls import Control, Order
from scheduler.model.states import State

LONGEST_ID_IN_ADDRESS = 200
# Where the scheduler cannot say when a job ended, the time when Jobdeck noticed.
ENDED_OR_NOTICED_AT = Coalesce("ended_at", "changed_at")


def in_queue(active: bool = True) -> Q:
    """SQLite needs the first form to use a partial index, and the second for any other."""
    return Q(is_active=active) & Q(is_active__in=[active])


class JobsAndTasks(models.Manager["QueueEntry"]):
    def get_queryset(self) -> models.QuerySet["QueueEntry"]:
        return super().get_queryset().filter(is_batch=False)


class QueueEntry(models.Model):
    """A job as its scheduler last reported it. Schedulers reuse ids, so it has its own key.

    An array, a batch or a job of several steps has one more entry, which sums up its tasks.
    """

    key = models.BigAutoField(primary_key=True)
    cluster = models.CharField(max_length=50)

    # As in scheduler.model.records.JobRecord.
    scheduler_id = models.TextField()
    submission_id = models.TextField()
    is_range = models.BooleanField()
    task_count = models.BigIntegerField()
    indices = models.TextField(default="")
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
    suspended_at = models.DateTimeField(null=True)
    suspended_seconds = models.BigIntegerField(default=0)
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
    obstacle = models.CharField(max_length=20, default="")  # of one that waits, or never started
    efficiency = models.FloatField(null=True)  # the share of its cores' time that it kept them busy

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
            models.Index(fields=["is_active", "number", "task_number", "key"], name="entry_number"),
            models.Index(F("is_active"), ENDED_OR_NOTICED_AT, F("key"), name="entry_ended"),
            *(
                index
                for field in ("user", "state")
                for index in (
                    models.Index(
                        fields=["is_active", field, "number", "task_number", "key"],
                        condition=Q(is_active=True),
                        name=f"entry_{field}_number",
                    ),
                    models.Index(
                        *(F("is_active"), F(field), ENDED_OR_NOTICED_AT, F("key")),
                        condition=Q(is_active=False),
                        name=f"entry_{field}_ended",
                    ),
                )
            ),
            models.Index(
                fields=["cluster", "recheck_at"],
                condition=Q(recheck_at__isnull=False),
                name="entry_recheck",
            ),
            models.Index(
                fields=["cluster"], condition=Q(is_batch=True, digest=""), name="entry_stale_batch"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.scheduler_id}"

    def get_absolute_url(self) -> str:
        return self._address("active:entry")

    def control_url(self, control: str) -> str:
        return self._address("active:control", control)

    @property
    def details_url(self) -> str:
        return self._address("active:details")

    @property
    def why_url(self) -> str:
        return self._address("active:why")

    @property
    def processes_url(self) -> str:
        return self._address("active:processes")

    @property
    def states(self) -> set[str]:
        """Its own, or those of its tasks."""
        return set(self.task_counts) or {self.state}

    @property
    def wait_seconds(self) -> int | None:
        return _seconds_between(self.submitted_at, self.started_at)

    @property
    def run_seconds(self) -> int | None:
        """How long its last attempt ran, without the time for which it was suspended."""
        seconds = _seconds_between(self.started_at, self.ended_at)
        return None if seconds is None else max(seconds - self.suspended_seconds, 0)

    @property
    def progress(self) -> Progress | None:
        return Progress(self.task_counts) if self.task_counts else None

    @property
    def state_label(self) -> str:
        return states.describe(self.state, self.cause, self.exit_code, self.signal)

    @property
    def is_running(self) -> bool:
        return self.state == State.RUNNING

    def _address(self, route: str, *more: str) -> str:
        # A range that names thousands of tasks would pass a web server's limit. The key will do.
        fits = len(self.scheduler_id) <= LONGEST_ID_IN_ADDRESS
        shown_id = self.scheduler_id if fits else self.submission_id
        return reverse(route, args=[self.cluster, shown_id, *more], query={"key": self.key})


def _seconds_between(start: datetime | None, end: datetime | None) -> int | None:
    return max(round((end - start).total_seconds()), 0) if start and end else None


class EarlierAttempt(models.Model):
    """A time for which a job ran before it was put back in the queue."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="earlier_attempts")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(db_index=True)
    suspended_seconds = models.BigIntegerField()
    cpus = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.entry} from {self.started_at}"


class Census(models.Model):
    """How many entries of one block are alike in all that a list is usually filtered by."""

    cluster = models.CharField(max_length=50)
    block = models.IntegerField()
    is_active = models.BooleanField()
    is_batch = models.BooleanField()
    is_task = models.BooleanField()
    user = models.TextField()
    group = models.TextField()
    account = models.TextField()
    queue = models.TextField()
    state = models.CharField(max_length=20)
    task_states = models.TextField()
    obstacle = models.CharField(max_length=20)

    entries = models.IntegerField()
    tasks = models.BigIntegerField()
    example = models.TextField()  # the reason of one of them

    class Meta:
        indexes = [
            models.Index(fields=["block"], name="census_block"),
            models.Index(fields=["is_active", "user"], name="census_user"),
        ]

    def __str__(self) -> str:
        return f"{self.entries} {self.state} of {self.user}"


class Recount(models.Model):
    """A block whose census is out of date."""

    cluster = models.CharField(max_length=50)
    block = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.cluster} {self.block}"


class Link(models.Model):
    """A dependency that a job has been seen to have. Schedulers stop listing one that is met."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="links", db_index=False)
    after = models.CharField(max_length=10)
    on_id = models.TextField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "after", "on_id"], name="one_link")]

    def __str__(self) -> str:
        return f"{self.entry} after {self.on_id}"


class Operation(models.Model):
    """One request to do the same thing to any number of jobs."""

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
    """An operation's part for one job. A worker carries it out."""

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
    # Empty when the action is for a job that no poll has seen yet.
    entry = models.ForeignKey(QueueEntry, models.SET_NULL, null=True, related_name="actions")
    # Of such a job: where and when it was submitted, to tell it from a later one with its id.
    directory = models.TextField(default="")
    accepted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)  # from then on, it may have been sent
    status = models.CharField(max_length=20, default=Status.PENDING.value, db_index=True)
    problem = models.TextField(default="")
    lacks_rights = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.cluster} {self.scheduler_id}"

    @property
    def went_wrong(self) -> bool:
        return self.status in (self.Status.FAILED, self.Status.UNKNOWN)

    def is_for(self, entry: QueueEntry) -> bool:
        if self.entry_id is not None and self.entry_id == entry.key:
            return not entry.is_batch or self.scheduler_id == entry.scheduler_id
        is_of_whole = (self.cluster, self.scheduler_id) == (entry.cluster, entry.submission_id)
        return is_of_whole and self.entry_id in (None, entry.batch_id)


class Inquiry(models.Model):
    """A question that a user has put to a cluster. It is kept briefly."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50, default="")
    topic = models.CharField(max_length=20)
    subject = models.BigIntegerField(default=0)  # the key of what it is about, if anything
    asked_at = models.DateTimeField()
    is_pending = models.BooleanField(default=False)
    # The last answer, which stands while the question is asked again.
    answered_at = models.DateTimeField(null=True)
    answer = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    problem = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "cluster", "topic", "subject"], name="one_inquiry"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic} on {self.cluster}"
