"""A user's visits to the first page."""

from django.contrib.auth.models import User
from django.db import models


class Visit(models.Model):
    """A user's latest visit, with the ended jobs that they were shown before it and during it."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    looked_at = models.DateTimeField()
    previous_at = models.DateTimeField(null=True)  # when the visit before this one ended
    # Each holds a `jobs.home.overview.visits.Seen`.
    seen_before = models.JSONField()
    seen_now = models.JSONField()

    def __str__(self) -> str:
        return f"Visit at {self.looked_at}"
