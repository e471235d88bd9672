"""A project, which is a user's named group of jobs."""

from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse
from django.utils import timezone


class Project(models.Model):
    """A group of jobs, with the latest measurement of the disk space that they use."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="projects")
    name = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    disk_bytes = models.BigIntegerField(null=True)
    # This says why some files were not measured, so that the true figure may be higher.
    disk_problem = models.TextField(default="")
    disk_measured_at = models.DateTimeField(null=True)
    # This is a hash of the directories that were measured, which shows when they have changed.
    disk_digest = models.CharField(max_length=64, default="")
    disk_requested_at = models.DateTimeField(null=True)  # This is set until a worker has measured.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_project_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("composer:list", query={"project": self.pk})
