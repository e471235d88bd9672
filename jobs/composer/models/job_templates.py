"""The shared folders of templates that users have added. Templates themselves are only files."""

from django.contrib.auth.models import User
from django.db import models

from jobs.clusters.config import registry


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
