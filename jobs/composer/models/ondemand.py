"""The state of each user's import from Open OnDemand, and the records of what it has imported."""

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse


class OnDemandHome(models.Model):
    """A user's Job Composer data on one cluster: whether it exists, and its latest import."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)

    look_after = models.DateTimeField(null=True)
    is_found = models.BooleanField(default=False)
    is_settled = models.BooleanField(default=False)  # Whether the offer was accepted or dismissed.

    # This is as the user typed it, and is empty before the first import.
    directory = models.TextField(default="")
    pending_since = models.DateTimeField(null=True)  # This is set while an import is under way.
    finished_at = models.DateTimeField(null=True)
    report = models.JSONField(default=dict)
    problem = models.TextField(default="")
    # Version 0.2.0 did not record which templates it copied. This is what its last report says.
    unrecorded_templates = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_home")]

    def __str__(self) -> str:
        return f"{self.directory} on {self.cluster}"

    def get_absolute_url(self) -> str:
        return reverse("composer:ondemand-report", args=[self.cluster])

    @property
    def is_pending(self) -> bool:
        return self.pending_since is not None


class ImportedWorkflow(models.Model):
    """A record that outlasts an imported job, so that a deleted job is not imported again."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64)
    needs_repair = models.BooleanField(default=False)  # Whether version 0.2.0 imported it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "fingerprint"], name="one_import")]

    def __str__(self) -> str:
        return self.fingerprint


class ImportedTemplate(models.Model):
    """A record that outlasts a template's copy, so that a deleted one is not imported again."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = (
        models.TextField()
    )  # This is the original's path, encoded by jobs.pages.non_utf8.portable.
    # This is a digest of the files' names, sizes and times.
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.path


class UnconfirmedRun(models.Model):
    """An imported run that may be in the queue of a cluster which could not be asked."""

    run = models.OneToOneField("composer.Run", models.CASCADE, related_name="+")
    script_text = models.TextField()  # The script's directives say where the output is.

    def __str__(self) -> str:
        return str(self.run)
