"""The records that let recovery remove half-written files after a crash."""

from django.contrib.auth.models import User
from django.db import models


class UnfinishedWrite(models.Model):
    """A file or directory that Jobdeck is making, and removes if the process that makes it dies."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = models.TextField()  # as by jobs.pages.non_utf8.portable
    job_token = models.UUIDField(null=True)  # set if the path is a job's directory, not a draft
    rounds_left = models.IntegerField()  # of recovery, until the path is removed
    removals = models.IntegerField(default=0)  # that have been tried

    def __str__(self) -> str:
        return self.path
