"""The model that holds a user's query to a cluster until a worker has answered it."""

from django.contrib.auth.models import User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class ClusterQuery(models.Model):
    """A query that a user has put to a cluster, with its last answer. It is kept only briefly."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50, default="")
    topic = models.CharField(max_length=20)
    subject = models.BigIntegerField(default=0)  # the key of the entry or job, or 0 for none
    asked_at = models.DateTimeField()
    is_pending = models.BooleanField(default=False)
    # The last answer, which is still shown while the query is repeated.
    answered_at = models.DateTimeField(null=True)
    answer = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    problem = models.TextField(default="")

    class Meta:
        db_table = "active_inquiry"
        constraints = [
            models.UniqueConstraint(
                fields=["user", "cluster", "topic", "subject"], name="one_inquiry"
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic} on {self.cluster}"
