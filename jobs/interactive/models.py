"""An app's session, what its owner has been told about it, and the saved answers to its form."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone

from jobs.composer.models import Job, Run
from scheduler.model.states import State

# An app can answer this long before a poll shows its job as running.
POLLS_LAG_BY = timedelta(minutes=1)
# A session keeps its state for at most this long after its job, while the cause of its end is read.
OUTCOME_WITHIN = timedelta(seconds=45)
USUALLY_READY_WITHIN = timedelta(minutes=1)


class SessionState(models.TextChoices):
    QUEUED = "queued"
    STARTING = "starting"
    READY = "ready"
    ENDED = "ended"
    FAILED = "failed"


def new_key() -> str:
    return secrets.token_hex(8)


class AppSession(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    key = models.CharField(max_length=16, unique=True, default=new_key)  # It is in the address.
    app = models.TextField()  # the id of its template
    values = models.JSONField()  # the form's values, as they were typed
    # These two are copied from the manifest, which may change while the session runs.
    is_desktop = models.BooleanField()
    keeps_base_url = models.BooleanField()
    # This is the name by which the browser last reached a personal portal.
    portal_host = models.CharField(max_length=20, default="127.0.0.1")

    # The app answered at this time, when its job had been restarted this many times.
    ready_at = models.DateTimeField(null=True)
    ready_restarts = models.IntegerField(default=0)
    was_ready = models.BooleanField(default=False)
    # This is empty until the job has ended and the cause has been read.
    outcome = models.CharField(max_length=10, default="")
    # This says why the session has ended, or why an app that has started cannot be reached.
    explanation = models.TextField(default="")
    log_end = models.TextField(default="")
    ended_by = models.TextField(default="", db_default="")  # the admin who ended it as idle

    watched_at = models.DateTimeField(default=timezone.now)  # when its owner last looked at it
    check_after = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(
                fields=["check_after"], condition=models.Q(outcome=""), name="open_sessions"
            )
        ]

    def __str__(self) -> str:
        return self.job.name

    def get_absolute_url(self) -> str:
        return reverse("interactive:session", args=[self.pk])

    @property
    def run(self) -> Run | None:
        """The job's only run, or None if the scheduler has refused it."""
        return self.job.current_run

    @property
    def state(self) -> SessionState:
        if (run := self.run) is None:
            return SessionState.FAILED
        if run.is_final and self.outcome:
            return SessionState(self.outcome)
        if run.is_final and timezone.now() - self.job.updated_at > OUTCOME_WITHIN:
            return SessionState.FAILED if run.state == State.FAILED else SessionState.ENDED
        if self.ready_at and self.ready_restarts == run.restarts:
            is_fresh = run.state == State.QUEUED and timezone.now() - self.ready_at < POLLS_LAG_BY
            if is_fresh or run.is_running or run.is_final:
                return SessionState.READY
        has_started = run.is_running or (run.is_final and run.started_at)
        return SessionState.STARTING if has_started else SessionState.QUEUED

    @property
    def starts_slowly(self) -> bool:
        started_at = self.run and self.run.started_at
        return bool(started_at and timezone.now() - started_at > USUALLY_READY_WITHIN)

    @property
    def is_over(self) -> bool:
        return self.state in (SessionState.ENDED, SessionState.FAILED)

    @property
    def end_reason(self) -> str:
        if self.ended_by:
            return f"The admin {self.ended_by} ended it, because it was idle."
        return self.explanation

    @property
    def problem(self) -> str:
        if self.run is None:
            return self.job.problem or "The job was not submitted."
        if self.state is SessionState.FAILED:
            return self.explanation or self.run.state_label
        return self.explanation if self.state is SessionState.STARTING else ""


class Notice(models.Model):
    """Something that a session's owner is told once: in a browser, or failing that by e-mail."""

    class Kind(models.TextChoices):
        READY = "ready"
        TIME_LIMIT = "time_limit"
        FAILED = "failed"
        ENDED_BY_ADMIN = "by_admin"

    session = models.ForeignKey(AppSession, models.CASCADE, related_name="notices")
    kind = models.CharField(max_length=10, choices=Kind)
    restarts = models.IntegerField()
    is_delivered = models.BooleanField(default=False)
    mail_after = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "kind", "restarts"], name="one_notice")
        ]
        indexes = [
            models.Index(
                fields=["mail_after"], condition=models.Q(is_delivered=False), name="open_notices"
            )
        ]

    def __str__(self) -> str:
        return f"{self.session}: {self.kind}"


class Preset(models.Model):
    """Saved answers to an app's form. The one without a name holds the last answers."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    app = models.TextField()
    name = models.CharField(max_length=60)
    values = models.JSONField()
    option_values = models.JSONField()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["owner", "cluster", "app", "name"], name="one_preset")
        ]

    def __str__(self) -> str:
        return self.name
