"""The login nodes that the user of a personal portal has added."""

from django.db import models


class SavedCluster(models.Model):
    """A login node that the user of a personal portal has added, by --ssh or in the browser."""

    id = models.CharField(primary_key=True, max_length=50)
    title = models.CharField(max_length=100)
    host = models.CharField(max_length=255)
    port = models.IntegerField(null=True)
    scheduler = models.CharField(max_length=20, default="")  # empty until it has been found
    bin = models.TextField(default="")
    jobs_dir = models.TextField(default="~/jobdeck")
    # Its jobs name it by id, so the id is kept for when the same login is added again.
    is_removed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.title
