"""The login nodes that the user of a personal portal has added."""

from django.db import models


class SavedCluster(models.Model):
    """A login node that the user of a personal portal has added, by --ssh or in the browser."""

    id = models.CharField(primary_key=True, max_length=50)
    title = models.CharField(max_length=100)
    host = models.CharField(max_length=255)
    port = models.IntegerField(null=True)
    # It is empty until the scheduler has been found.
    scheduler = models.CharField(max_length=20, default="")
    bin = models.TextField(default="")
    jobs_dir = models.TextField(default="~/jobdeck")
    # This is the same under every name of the login node, for one account there.
    account_id = models.TextField(default="")
    # Jobs name their cluster by id, so a removed row is kept in case the same login node is added
    # again.
    is_removed = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.title
