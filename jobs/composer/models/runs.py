"""A run of a job, with its form's values, the record of its logs, and its timeline."""

import uuid
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.active.models import Action
from jobs.clusters.config import registry
from jobs.composer.models.jobs import Job, Recipe
from jobs.pages import non_utf8, states
from jobs.pages.states import Progress
from scheduler.model.dependencies import After, Dependency
from scheduler.model.indices import Indices
from scheduler.model.requests import ChosenTasks, LogPattern, Stream, Submission
from scheduler.model.states import FINAL_STATES, State


def stored_tasks(chosen: ChosenTasks) -> list[Any]:
    at = chosen.earlier_at
    return [str(chosen.numbers), chosen.earlier_count, at and at.isoformat()]


class Run(Recipe):
    """One submission of a job."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="runs")
    number = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    note = models.TextField(default="", db_default="")
    # This is the run that this one runs again as it was.
    repeats = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    # These fields record the submission.
    token = models.UUIDField(default=uuid.uuid4)
    # From this time on, the scheduler may have the job.
    attempted_at = models.DateTimeField(null=True)
    lost_at = models.DateTimeField(null=True)  # This is when the scheduler's answer failed to come.
    # A run that was restored from a backup is only looked for, and never submitted.
    is_restored = models.BooleanField(default=False)
    # These are the runs and entries to wait for, from chains.dependencies.awaited_by.
    awaited = models.JSONField(default=list)
    # These are the dependencies that the scheduler was given.
    dependency_values = models.JSONField(default=list)
    dependencies_checked_at = models.DateTimeField(default=timezone.now)
    rerun_values = models.JSONField(null=True)  # This is `only_tasks`, encoded by `stored_tasks`.
    # A rerun whose tasks are too scattered for one submission is a series of runs, linked by this.
    previous_part = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    # Whether a DAG continues from its rescue file. It is empty if the user was not asked.
    from_rescue = models.BooleanField(null=True)
    account_name = models.TextField(default="")
    script_text = models.TextField(default="")
    # If this is set, the scheduler is given this file and not the job's own script. The path is
    # relative to the working directory, and encoded like `script`.
    script_copy = models.TextField(default="", db_default="")
    command = models.TextField(default="")
    notice = models.TextField(default="")
    scheduler_id = models.TextField(default="")
    log_pattern_values = models.JSONField(default=list)

    # These fields hold what the polls have seen.
    entry_key = models.BigIntegerField(null=True)  # For an array, this is the key of its batch.
    state = models.CharField(max_length=20, default=State.SUBMITTING.value)
    reason = models.TextField(default="")
    cause = models.CharField(max_length=20, default="")
    exit_code = models.IntegerField(null=True)
    signal = models.IntegerField(null=True)
    restarts = models.IntegerField(default=0)
    nodes = models.TextField(default="")
    time_limit_seconds = models.BigIntegerField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    suspended_at = models.DateTimeField(null=True)
    suspended_seconds = models.BigIntegerField(default=0)
    task_counts = models.JSONField(default=dict)  # This counts an array's tasks by state.
    # Each task's outcome is kept here for when History has dropped its entry.
    task_outcomes = models.JSONField(null=True)
    # So is the sum of its cores' time, and whether a part of that time is unknown.
    core_seconds = models.BigIntegerField(null=True)
    has_uncounted_time = models.BooleanField(default=False, db_default=False)

    stop_requested_at = models.DateTimeField(null=True)
    stop_action = models.ForeignKey(Action, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="one_run_a_number")]
        indexes = [
            models.Index(fields=["state", "cluster"], name="run_state"),
            models.Index(fields=["cluster", "scheduler_id"], name="run_id"),
        ]

    def __str__(self) -> str:
        return f"{self.name}, run {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("composer:run", args=[self.job_id, self.number])

    def as_submission(self, script_text: str) -> Submission:
        submission = super().as_submission(script_text)
        return replace(
            submission,
            script=non_utf8.native(self.script_copy) or submission.script,
            dependencies=tuple(Dependency(After(kind), on) for kind, on in self.dependency_values),
            only_tasks=self.only_tasks,
            from_rescue=bool(self.from_rescue),
        )

    @property
    def only_tasks(self) -> ChosenTasks | None:
        if self.rerun_values is None:
            return None
        numbers, count, at = self.rerun_values
        return ChosenTasks(Indices.parse(numbers), count, at and datetime.fromisoformat(at))

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def is_running(self) -> bool:
        return self.state == State.RUNNING

    @property
    def accepted_at(self) -> datetime | None:
        """The time at which the scheduler's answer to the submit command was recorded."""
        queued = (event.at for event in self.events.all() if event.state == State.QUEUED)
        return min(queued, default=None)

    @property
    def deadline(self) -> datetime | None:
        """The time at which a running job will reach its time limit."""
        if self.is_running and self.started_at and self.time_limit_seconds and not self.task_counts:
            cluster = registry.find(self.cluster)
            kept_running = cluster and cluster.adapter_class.timing.limit_counts_suspension
            paused_seconds = 0 if kept_running else self.suspended_seconds
            return self.started_at + timedelta(seconds=self.time_limit_seconds + paused_seconds)
        return None

    @property
    def stop_problem(self) -> str:
        action = self.stop_action
        return action.problem if action and action.went_wrong and not self.is_final else ""

    @property
    def is_stopping(self) -> bool:
        return bool(self.stop_requested_at) and not self.is_final and not self.stop_problem

    @property
    def state_label(self) -> str:
        return states.describe(self.state, self.cause, self.exit_code, self.signal)

    @property
    def log_patterns(self) -> list[LogPattern]:
        return [
            LogPattern(Stream(stream), non_utf8.native(pattern))
            for stream, pattern in self.log_pattern_values
        ]

    @property
    def progress(self) -> Progress | None:
        return Progress(self.task_counts) if self.task_counts else None

    @property
    def entry_url(self) -> str:
        """The address of the run's page in Active Jobs, or an empty string until a poll sees it."""
        return self._in_active_jobs("active:entry")

    @property
    def why_url(self) -> str:
        return self._in_active_jobs("active:why")

    def _in_active_jobs(self, route: str) -> str:
        if not self.entry_key:
            return ""
        return reverse(route, args=[self.cluster, self.scheduler_id], query={"key": self.entry_key})


class RunValues(models.Model):
    """The form's values that the script had when a run was submitted.

    They are stored as pairs of a name and a text, because PostgreSQL would sort an object's keys.
    """

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    # For a sweep, this lists each task's number with the values that differ between tasks.
    tasks = models.JSONField()
    shared = models.JSONField(default=list)  # These are the values that all tasks share.

    def __str__(self) -> str:
        return str(self.run)

    @property
    def by_task(self) -> dict[int, dict[str, str]]:
        return {number: dict(pairs) for number, pairs in self.tasks}


class LogRecord(models.Model):
    """The state of a run's log files before it was submitted, and after it had ended."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    # Whether the run adds to what its files already hold.
    appends = models.BooleanField(default=False)
    # This maps each path to the file's size and modification time.
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)  # This has the same form, with a checksum added.
    # Whether a later run may have moved the logs to a folder that git ignores.
    is_kept_in_folder = models.BooleanField(default=False, db_default=False)

    def __str__(self) -> str:
        return str(self.run)


class RunEvent(models.Model):
    """One line in a run's timeline."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    # This is set if the event is a change of state.
    state = models.CharField(max_length=20, default="")
    text = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text
