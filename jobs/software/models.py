"""The table that keeps the software last found for each user on each cluster."""

from django.contrib.auth.models import User
from django.db import models


class SoftwareSearch(models.Model):
    """One user's latest search of one cluster. Users differ in their homes and their MODULEPATH."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    requested_at = models.DateTimeField(null=True)  # This is None once the request is answered.
    ended_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")
    # What was found is kept when a later search fails. `stored_software` reads and writes it.
    found_at = models.DateTimeField(null=True)
    content = models.BinaryField(default=b"")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "cluster"], name="one_software_search")
        ]

    def __str__(self) -> str:
        return f"software on {self.cluster}"
