import posixpath
import uuid
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.active.models import Action, QueueEntry
from jobs.clusters.config import registry
from jobs.composer.ondemand import models as ondemand_models  # noqa: F401
from jobs.composer.parameters import declarations
from jobs.composer.parameters.declarations import Parameter
from jobs.composer.parameters.form_values import FormValues
from jobs.pages import names, states
from jobs.pages.states import Progress
from jobs.pages.trees import CONDITIONS
from scheduler.model.dependencies import After, Dependency
from scheduler.model.indices import Indices
from scheduler.model.requests import ChosenTasks, JobOptions, LogPattern, Stream, Submission
from scheduler.model.states import FINAL_STATES, QUEUE_STATES, State

ACTIVE_STATES = (State.SUBMITTING, *QUEUE_STATES)


def stored_options(options: JobOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value not in (None, "", ())}


def stored_tasks(chosen: ChosenTasks) -> list[Any]:
    at = chosen.earlier_at
    return [str(chosen.numbers), chosen.earlier_count, at and at.isoformat()]


class Recipe(models.Model):
    """What is submitted, and where. Each run keeps a copy of its job's."""

    name = models.CharField(max_length=200)
    is_named = models.BooleanField(default=False)  # by its user, which overrides the script's name
    cluster = models.CharField(max_length=50)
    directory = models.TextField()
    script = models.TextField()  # within the directory, as by jobs.pages.names.portable
    starts_beside_script = models.BooleanField(default=False)  # as in Open OnDemand
    option_values = models.JSONField(default=dict)

    class Meta:
        abstract = True

    @property
    def options(self) -> JobOptions:
        stored = self.option_values.items()
        values: dict[str, Any] = {
            name: tuple(x) if isinstance(x, list) else x for name, x in stored
        }
        return JobOptions(**values)

    @property
    def script_path(self) -> str:
        return names.native(self.script)

    @property
    def working_directory(self) -> str:
        """The job is submitted from this directory, so its relative paths begin there."""
        if self.starts_beside_script:
            return posixpath.dirname(posixpath.join(self.directory, self.script_path))
        return self.directory

    @property
    def cluster_title(self) -> str:
        return registry.title_of(self.cluster)

    def as_submission(self, script_text: str) -> Submission:
        script = self.script_path
        submission = Submission(
            name=self.name,
            directory=self.working_directory,
            script=posixpath.basename(script) if self.starts_beside_script else script,
            script_text=script_text,
            options=self.options,
        )
        if self.is_named or not (cluster := registry.find(self.cluster)):
            return submission
        return replace(submission, name=cluster.adapter_class.own_name(submission) or self.name)


class Job(Recipe):
    class Deletion(models.TextChoices):
        RECORD = "record"
        FILES = "files"

    owner = models.ForeignKey(User, models.PROTECT, related_name="jobs")
    token = models.UUIDField(default=uuid.uuid4)  # marks the directories made for this job
    # Empty before the first submit, and after a submit of the whole job that was refused.
    current_run = models.OneToOneField("Run", models.SET_NULL, null=True, related_name="+")
    # Empty unless the current run has only some of an array's tasks. Then they are over them all.
    tasks_state = models.CharField(max_length=20, default="")
    task_counts = models.JSONField(default=dict)
    problem = models.TextField(default="")  # why the last submit or delete did not happen
    deletion = models.CharField(max_length=10, default="")  # what goes once it has stopped
    adopted_key = models.BigIntegerField(null=True)  # of the queue entry that it was made from
    notifies = models.BooleanField(default=False)  # its owner is told when a run ends
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(default=timezone.now)  # made or last submitted
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["owner", "-used_at"], name="job_recent")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("composer:job", args=[self.pk])

    @property
    def state(self) -> State:
        return (
            State(self.tasks_state or self.current_run.state) if self.current_run else State.DRAFT
        )

    @property
    def deciding_run(self) -> "Run | None":
        """The current run, unless tasks of other runs give the job another state."""
        run = self.current_run
        return run if run and run.state == self.state else None

    @property
    def state_label(self) -> str:
        return self.deciding_run.state_label if self.deciding_run else states.describe(self.state)

    @property
    def progress(self) -> Progress | None:
        if self.current_run is None:
            return None
        return Progress(self.task_counts) if self.tasks_state else self.current_run.progress

    @property
    def active_runs(self) -> "models.QuerySet[Run]":
        """There are several while a rerun is under way in parts."""
        return self.runs.filter(state__in=ACTIVE_STATES)

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES


class MadeDirectory(models.Model):
    """A directory that Jobdeck made for a job. No other is ever deleted."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="made_directories")
    cluster = models.CharField(max_length=50)
    path = models.TextField()

    def __str__(self) -> str:
        return self.path


class JobForm(models.Model):
    """The form of the template that a job was made from, which may since have changed or gone."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="form")
    declared = models.JSONField()  # as pairs, since PostgreSQL would sort an object's keys
    typed = models.JSONField()
    is_array = models.BooleanField()  # the template was one of its own, and so makes no sweep
    saved_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.job)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return declarations.read(dict(self.declared), "parameters")

    @property
    def is_swept(self) -> bool:
        return bool(FormValues(self.parameters, self.typed, why_no_sweep="").swept)


class Prerequisite(models.Model):
    """Another job of the same owner, or one of theirs from a shell, that a job starts after."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="prerequisites")
    after = models.CharField(max_length=10)
    # Both are empty once the earlier job is gone. The condition stays until its owner removes it.
    earlier_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    earlier_entry = models.ForeignKey(QueueEntry, models.SET_NULL, null=True, related_name="+")
    earlier_name = models.TextField(default="")  # to show when it is gone

    def __str__(self) -> str:
        return f"“{self.name}” {CONDITIONS[self.after]}"

    @property
    def earlier(self) -> Job | QueueEntry | None:
        return self.earlier_job or self.earlier_entry

    @property
    def is_gone(self) -> bool:
        return not (self.earlier_job_id or self.earlier_entry_id)

    @property
    def name(self) -> str:
        return self.earlier.name if self.earlier else self.earlier_name


class Run(Recipe):
    """One submission of a job."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="runs")
    number = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    # Submitting.
    token = models.UUIDField(default=uuid.uuid4)
    attempted_at = models.DateTimeField(null=True)  # from here on, the scheduler may have it
    lost_at = models.DateTimeField(null=True)  # when the scheduler's answer failed to come
    is_restored = models.BooleanField(default=False)  # from a backup, so it is only looked for
    awaited = models.JSONField(default=list)  # as from chains.awaited_by
    dependency_values = models.JSONField(default=list)  # those that the scheduler was told of
    dependencies_checked_at = models.DateTimeField(default=timezone.now)
    rerun_values = models.JSONField(null=True)  # `only_tasks`, as by `stored_tasks`
    # Of a rerun whose tasks are too scattered for one submission.
    previous_part = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    account_name = models.TextField(default="")
    script_text = models.TextField(default="")
    command = models.TextField(default="")
    notice = models.TextField(default="")
    scheduler_id = models.TextField(default="")
    log_pattern_values = models.JSONField(default=list)

    # What the polls have seen.
    entry_key = models.BigIntegerField(null=True)  # of an array, that of its batch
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
    task_counts = models.JSONField(default=dict)  # of an array, by state
    task_outcomes = models.JSONField(null=True)  # kept for when History has dropped its tasks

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

    def as_submission(self, script_text: str) -> Submission:
        return replace(
            super().as_submission(script_text),
            dependencies=tuple(Dependency(After(kind), on) for kind, on in self.dependency_values),
            only_tasks=self.only_tasks,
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
        """When the scheduler's answer to the submit command was recorded."""
        queued = (event.at for event in self.events.all() if event.state == State.QUEUED)
        return min(queued, default=None)

    @property
    def deadline(self) -> datetime | None:
        """When a running job will be out of time."""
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
            LogPattern(Stream(stream), names.native(pattern))
            for stream, pattern in self.log_pattern_values
        ]

    @property
    def progress(self) -> Progress | None:
        return Progress(self.task_counts) if self.task_counts else None

    @property
    def entry_url(self) -> str:
        """Its page in Active Jobs, once a poll has seen it."""
        return self._in_active_jobs("active:entry")

    @property
    def why_url(self) -> str:
        return self._in_active_jobs("active:why")

    def _in_active_jobs(self, route: str) -> str:
        if not self.entry_key:
            return ""
        return reverse(route, args=[self.cluster, self.scheduler_id], query={"key": self.entry_key})


class RunValues(models.Model):
    """The values from a form that the script had when a run was submitted.

    Values are pairs of a name and a text, since PostgreSQL would sort an object's keys.
    """

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    tasks = models.JSONField()  # of a sweep, each task's number and the values that it alone has
    shared = models.JSONField(default=list)  # the values that all tasks have

    def __str__(self) -> str:
        return str(self.run)

    @property
    def by_task(self) -> dict[int, dict[str, str]]:
        return {number: dict(pairs) for number, pairs in self.tasks}


class LogRecord(models.Model):
    """What a run's log files were like before it was submitted, and when it had ended."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    appends = models.BooleanField(default=False)  # the run adds to what a file already holds
    before = models.JSONField(null=True)  # size and time of change, by path
    after = models.JSONField(null=True)  # likewise, with a checksum

    def __str__(self) -> str:
        return str(self.run)


class RunEvent(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=20, default="")  # if the event is a change of state
    text = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.text


class SharedFolder(models.Model):
    """A group's directory of templates, which one user has added to their gallery."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = models.TextField()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["user", "cluster", "path"], name="one_shared_folder")
        ]

    def __str__(self) -> str:
        return f"{self.path} on {registry.title_of(self.cluster)}"

    @property
    def source_id(self) -> str:
        return f"{self.cluster}~{self.pk}"


class Watch(models.Model):
    """A user's wish to be told when a run ends, or a job of theirs from a shell."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    entry = models.ForeignKey(QueueEntry, models.CASCADE, null=True, related_name="+")
    shown_at = models.DateTimeField(null=True)
    is_mailed = models.BooleanField(default=False)
    mail_after = models.DateTimeField(null=True)  # the mail server failed

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "entry"], name="one_watch")]

    def __str__(self) -> str:
        return str(self.run or self.entry)
