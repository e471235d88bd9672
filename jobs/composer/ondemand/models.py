from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse


class OnDemandHome(models.Model):
    """What is known of a user's Job Composer data on one cluster, and its latest import."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)

    look_after = models.DateTimeField(null=True)
    is_found = models.BooleanField(default=False)
    is_settled = models.BooleanField(default=False)  # the offer was taken or dismissed

    directory = models.TextField(default="")  # as typed; empty before the first import
    pending_since = models.DateTimeField(null=True)  # for as long as an import is under way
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
    """It outlasts the job that was made of it, so that a deleted job does not come back."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64)
    needs_repair = models.BooleanField(default=False)  # version 0.2.0 imported it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "fingerprint"], name="one_import")]

    def __str__(self) -> str:
        return self.fingerprint


class ImportedTemplate(models.Model):
    """This record outlasts a template's copy, so that a deleted template does not come back."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = models.TextField()  # of the original, as by jobs.pages.names.portable
    digest = models.CharField(max_length=64)  # of its files' names, sizes and times

    def __str__(self) -> str:
        return self.path


class UnconfirmedRun(models.Model):
    """An imported run that may be in the queue of a cluster which could not be asked."""

    run = models.OneToOneField("composer.Run", models.CASCADE, related_name="+")
    script_text = models.TextField()  # its directives say where the output is

    def __str__(self) -> str:
        return str(self.run)
