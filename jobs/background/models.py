"""The table of leases, which all kinds of background work share."""

from django.db import models


class Lease(models.Model):
    """One worker's right to do one piece of work. `jobs.background.leases` takes and renews it."""

    name = models.CharField(primary_key=True, max_length=200)  # such as "poll:oakley"
    holder = models.UUIDField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
