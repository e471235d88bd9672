"""The models of the mirror: queue entries, their earlier attempts and their dependencies."""

from datetime import datetime

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.urls import reverse

from jobs.active.models import history_order
from jobs.active.models.indexing import IndexOfPart
from jobs.pages import states
from jobs.pages.states import Progress
from scheduler.model.dags import DAG_ID, RUNS_A_DAG
from scheduler.model.states import State

MAX_ID_LENGTH_IN_URL = 200
# When a job ended, or when Jobdeck noticed its end if the scheduler does not say.
ENDED_OR_NOTICED_AT = Coalesce("ended_at", "changed_at")


def in_queue(active: bool = True) -> Q:
    """Return the condition for active entries, or with False for those in History.

    It says the same thing twice. SQLite needs the first form to use a partial index, and the second
    to use any other.
    """
    return Q(is_active=active) & Q(is_active__in=[active])


class JobsAndTasks(models.Manager["QueueEntry"]):
    """The manager that leaves out batch entries, so that no task is counted twice."""

    def get_queryset(self) -> models.QuerySet["QueueEntry"]:
        return super().get_queryset().filter(is_batch=False)


class QueueEntry(models.Model):
    """A job, a task or a waiting range of tasks, as its scheduler last reported it.

    An entry has a key of its own, because schedulers reuse ids. An array, a batch or a job of
    several steps has one more entry, its batch entry, which sums up its tasks.
    """

    key = models.BigAutoField(primary_key=True)
    cluster = models.CharField(max_length=50)

    # These fields are those of scheduler.model.records.JobRecord, which describes them.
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

    # The link from a task to its batch entry, and the totals of a batch entry.
    batch = models.ForeignKey("self", models.CASCADE, null=True, related_name="tasks")
    is_batch = models.BooleanField(default=False)
    task_counts = models.JSONField(default=dict)  # the number of tasks in each state
    task_states = models.TextField(default="")  # the same states for filters: ",held,running,"

    # These fields are derived from the others, for filtering and sorting.
    is_active = models.BooleanField()
    number = models.BigIntegerField()
    task_number = models.BigIntegerField()
    search_text = models.TextField()
    # What keeps a waiting job from starting, or kept an ended one from ever starting.
    obstacle = models.CharField(max_length=20, default="")
    # The share of its cores' time that the job kept them busy.
    efficiency = models.FloatField(null=True)

    # The remaining fields are the mirror's own bookkeeping.
    slot = models.TextField()  # identifies the entry from one poll to the next
    # A hash of the scheduler's record. A batch's is empty while it needs to be summed up again.
    digest = models.CharField(max_length=32)
    is_listed = models.BooleanField()  # whether the last poll saw the job
    changed_at = models.DateTimeField()
    recheck_at = models.DateTimeField(null=True)  # when to ask accounting about the job again
    # When the job vanished from the queue. It is set while accounting may still report the job.
    missing_since = models.DateTimeField(null=True)
    was_stopped = models.BooleanField(default=False)  # whether Jobdeck has sent a stop for it

    with_batches = models.Manager()
    objects = JobsAndTasks()

    class Meta:
        constraints = [
            # This also keeps a stalled worker that has lost its lease from adding a job twice.
            models.UniqueConstraint(
                fields=["cluster", "slot"], condition=Q(is_listed=True), name="entry_listed"
            ),
        ]
        indexes = [
            models.Index(fields=["cluster", "slot"], name="entry_slot"),
            models.Index(fields=["cluster", "submission_id"], name="entry_submission"),
            models.Index(fields=["is_active", "number", "task_number", "key"], name="entry_number"),
            # With `started_at`, a report on past days passes over later jobs without reading them.
            models.Index(
                F("is_active"), ENDED_OR_NOTICED_AT, F("key"), F("started_at"), name="entry_ended"
            ),
            *(
                index
                for field in ("user", "state")
                for index in (
                    IndexOfPart(
                        *("is_active", field, "number", "task_number", "key"),
                        condition=Q(is_active=True),
                        name=f"entry_{field}_number",
                    ),
                    IndexOfPart(
                        *("is_active", field, ENDED_OR_NOTICED_AT, "key"),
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
            *history_order.indexes(),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.scheduler_id}"

    def get_absolute_url(self) -> str:
        return self._url("active:entry")

    def control_url(self, control: str) -> str:
        return self._url("active:control", control)

    @property
    def details_url(self) -> str:
        return self._url("active:details")

    @property
    def why_url(self) -> str:
        return self._url("active:why")

    @property
    def processes_url(self) -> str:
        return self._url("active:processes")

    @property
    def states(self) -> set[str]:
        """Return the entry's own state, or for a batch the states of its tasks."""
        return set(self.task_counts) or {self.state}

    @property
    def wait_seconds(self) -> int | None:
        return _seconds_between(self.submitted_at, self.started_at)

    @property
    def run_seconds(self) -> int | None:
        """Return how long the last attempt ran, without the time for which it was suspended."""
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

    @property
    def runs_a_dag(self) -> bool:
        return list(RUNS_A_DAG) in self.facts

    @property
    def dag_id(self) -> str:
        """The id of the job that runs the DAG of which this job is a node, if it is one."""
        return next((value for label, value in self.facts if label == DAG_ID), "")

    def _url(self, route: str, *more: str) -> str:
        # The id of a range of thousands of tasks would exceed a web server's limit on URLs. The
        # array's id and the key are enough to find the entry.
        fits = len(self.scheduler_id) <= MAX_ID_LENGTH_IN_URL
        shown_id = self.scheduler_id if fits else self.submission_id
        return reverse(route, args=[self.cluster, shown_id, *more], query={"key": self.key})


def _seconds_between(start: datetime | None, end: datetime | None) -> int | None:
    return max(round((end - start).total_seconds()), 0) if start and end else None


class EarlierAttempt(models.Model):
    """A period for which a job ran before it was put back in the queue."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="earlier_attempts")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(db_index=True)
    suspended_seconds = models.BigIntegerField()
    cpus = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.entry} from {self.started_at}"


class SeenDependency(models.Model):
    """A dependency that a job was seen to have, kept because schedulers stop listing a met one."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="links", db_index=False)
    after = models.CharField(max_length=10)
    on_id = models.TextField(db_index=True)

    class Meta:
        db_table = "active_link"
        constraints = [models.UniqueConstraint(fields=["entry", "after", "on_id"], name="one_link")]

    def __str__(self) -> str:
        return f"{self.entry} after {self.on_id}"
