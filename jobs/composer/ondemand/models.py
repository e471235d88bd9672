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
    claimable_at = models.DateTimeField(null=True)  # for as long as an import is under way
    finished_at = models.DateTimeField(null=True)
    report = models.JSONField(default=dict)
    problem = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_home")]

    def __str__(self) -> str:
        return f"{self.directory} on {self.cluster}"

    def get_absolute_url(self) -> str:
        return reverse("composer:ondemand-report", args=[self.cluster])

    @property
    def is_pending(self) -> bool:
        return self.claimable_at is not None


class ImportedWorkflow(models.Model):
    """It outlasts the job that was made of it, so that a deleted job does not come back."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "fingerprint"], name="one_import")]

    def __str__(self) -> str:
        return self.fingerprint
