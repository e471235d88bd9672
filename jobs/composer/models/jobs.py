"""A job, with the directories that were made for it, its form and its conditions."""

import posixpath
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.composer.models.projects import Project
from jobs.composer.parameters import declarations
from jobs.composer.parameters.declarations import Parameter
from jobs.composer.parameters.form_values import FormValues
from jobs.pages import non_utf8, states
from jobs.pages.graphs.graph import CONDITIONS
from jobs.pages.states import Progress
from scheduler.adapters.capabilities import Dags
from scheduler.model.dags import is_dag_file
from scheduler.model.requests import JobOptions, Submission
from scheduler.model.states import QUEUE_STATES, State

if TYPE_CHECKING:
    from jobs.composer.models.runs import Run

ACTIVE_STATES = (State.SUBMITTING, *QUEUE_STATES)
APP_SESSION = "This job is an app's session. Launch it again from Apps."
NOT_DELETED = "The job was not deleted."


def stored_options(options: JobOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value not in (None, "", ())}


def loaded_options(stored: dict[str, Any]) -> JobOptions:
    values: dict[str, Any] = {
        name: tuple(x) if isinstance(x, list) else x for name, x in stored.items()
    }
    return JobOptions(**values)


class Recipe(models.Model):
    """The fields that say what is submitted and where. Each run keeps a copy of its job's."""

    name = models.CharField(max_length=200)
    # Whether the user chose the name, which then overrides a name in the script.
    is_named = models.BooleanField(default=False)
    cluster = models.CharField(max_length=50)
    directory = models.TextField()
    # This path is relative to the directory, and encoded by jobs.pages.non_utf8.portable.
    script = models.TextField()
    # Whether the job starts in the script's directory, as it does in Open OnDemand.
    starts_beside_script = models.BooleanField(default=False)
    option_values = models.JSONField(default=dict)

    class Meta:
        abstract = True

    @property
    def options(self) -> JobOptions:
        return loaded_options(self.option_values)

    @property
    def script_path(self) -> str:
        return non_utf8.native(self.script)

    @property
    def working_directory(self) -> str:
        """The directory that the job is submitted from, where its relative paths begin."""
        if self.starts_beside_script:
            return posixpath.dirname(posixpath.join(self.directory, self.script_path))
        return self.directory

    @property
    def cluster_title(self) -> str:
        return registry.title_of(self.cluster)

    @property
    def is_dag(self) -> bool:
        """Whether the script is a DAG file, on a cluster that runs those."""
        cluster = registry.find(self.cluster) if is_dag_file(self.script) else None
        return cluster is not None and cluster.adapter_class.has(Dags)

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
    """A directory with a script and options, which its owner can submit many times."""

    class Deletion(models.TextChoices):
        RECORD = "record"
        FILES = "files"

    owner = models.ForeignKey(User, models.PROTECT, related_name="jobs")
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="jobs")
    # An archived job is left out of My Jobs by default. An active job is never archived.
    is_archived = models.BooleanField(default=False, db_default=False)
    # This marks the directories that were made for the job. Jobs that were made in one directory,
    # from a template of a chain, have the same token.
    token = models.UUIDField(default=uuid.uuid4)
    # This is empty before the first submit, and after a submit of the whole job that was refused.
    current_run = models.OneToOneField("Run", models.SET_NULL, null=True, related_name="+")
    # This is the job's state if the current run does not decide it alone, because of the tasks of
    # earlier runs or the jobs that it has submitted. Otherwise it is empty.
    tasks_state = models.CharField(max_length=20, default="")
    # This counts all the tasks of an array, if the current run has only some of them.
    task_counts = models.JSONField(default=dict)
    # This says why the last submit or delete did not happen.
    problem = models.TextField(default="")
    # This says what is deleted once the job has stopped.
    deletion = models.CharField(max_length=10, default="")
    # This is the key of the queue entry that the job was made from.
    adopted_key = models.BigIntegerField(null=True)
    notifies = models.BooleanField(default=False)  # Whether the owner is notified when a run ends.
    # Such a job is shown in Apps instead of My Jobs, and is submitted only once.
    is_app_session = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # This is when the job was made or last submitted.
    used_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    # Only a job whose files have just been copied has this. It names the environments left out.
    left_out: Sequence[str]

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
        """The current run, or None if other runs or child jobs give the job a different state."""
        run = self.current_run
        return run if run and run.state == self.state else None

    @property
    def state_label(self) -> str:
        return self.deciding_run.state_label if self.deciding_run else states.describe(self.state)

    @property
    def progress(self) -> Progress | None:
        if self.current_run is None:
            return None
        return Progress(self.task_counts) if self.task_counts else self.current_run.progress

    @property
    def active_runs(self) -> "models.QuerySet[Run]":
        """The runs that have not ended. There are several while a rerun is under way in parts."""
        return self.runs.filter(state__in=ACTIVE_STATES)

    @property
    def was_not_deleted(self) -> bool:
        return self.problem.startswith(NOT_DELETED)

    @property
    def unfinished_runs(self) -> "models.QuerySet[Run]":
        """The active runs, and those whose job has, or may have, submitted jobs that are active."""
        with_children = self.runs.filter(children__state__in=QUEUE_STATES).values("pk")
        is_unread = models.Q(
            marker__records_submits=True, marker__due_at__isnull=False, marker__is_unreadable=False
        )
        return self.runs.filter(
            models.Q(state__in=ACTIVE_STATES) | models.Q(pk__in=with_children) | is_unread
        )

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE_STATES


class MadeDirectory(models.Model):
    """A directory that Jobdeck made for a job. Deleting a job removes no other directory."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="made_directories")
    cluster = models.CharField(max_length=50)
    path = models.TextField()

    def __str__(self) -> str:
        return self.path


class JobForm(models.Model):
    """A job's copy of its template's form, since the template may later change or be deleted."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="form")
    # The parameters are stored as pairs, because PostgreSQL would sort an object's keys.
    declared = models.JSONField()
    typed = models.JSONField()
    # Whether the template was an array already, and so cannot make a sweep.
    is_array = models.BooleanField()
    saved_at = models.DateTimeField(default=timezone.now)
    # A job whose directory is not its alone has its inputs and results in this folder there. Its
    # script is never changed, and each run submits a copy that has the values.
    own_folder = models.TextField(default="", db_default="")
    # This is the path of the manifest that the form follows, if that lies in the job's directory.
    manifest = models.TextField(default="", db_default="")
    # These are that manifest's options when it was last read.
    manifest_options = models.JSONField(default=dict, db_default={})
    # These parameters were given values by the user, and so do not follow the manifest's defaults.
    chosen = models.JSONField(default=list, db_default=[])

    def __str__(self) -> str:
        return str(self.job)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return declarations.read(dict(self.declared), "parameters")

    @property
    def is_swept(self) -> bool:
        return bool(FormValues(self.parameters, self.typed, why_no_sweep="").swept)


class Prerequisite(models.Model):
    """A condition that a job starts after another of its owner's jobs, from My Jobs or a shell."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="prerequisites")
    after = models.CharField(max_length=10)
    # Both keys are empty once the earlier job is gone. The condition stays until its owner removes
    # it.
    earlier_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    earlier_entry = models.ForeignKey(QueueEntry, models.SET_NULL, null=True, related_name="+")
    earlier_name = models.TextField(default="")  # This is shown once the earlier job is gone.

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
