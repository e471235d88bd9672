"""The records that let recovery remove half-written files after a crash."""

from django.contrib.auth.models import User
from django.db import models


class UnfinishedWrite(models.Model):
    """A file or directory that Jobdeck is making, and removes if the process that makes it dies."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = models.TextField()  # It is encoded by `non_utf8.portable`.
    # It is set if the path is a job's directory, and not a draft.
    job_token = models.UUIDField(null=True)
    rounds_left = models.IntegerField()  # The rounds of recovery until the path is removed.
    removals = models.IntegerField(default=0)  # How often removing the path has been tried.

    def __str__(self) -> str:
        return self.path
