"""What polls store about a cluster: how polling is going, and the cluster's nodes."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class ClusterStatus(models.Model):
    """How polling a cluster is going."""

    cluster = models.CharField(primary_key=True, max_length=50)
    polled_at = models.DateTimeField(null=True)  # when the last good poll began
    attempted_at = models.DateTimeField(null=True)  # when the last poll ended, good or not
    poll_duration = models.FloatField(default=0)
    rest_seconds = models.FloatField(default=0)  # that a slow scheduler is left alone after a poll
    problem = models.TextField(default="")  # why the last poll failed
    failures = models.BigIntegerField(default=0)  # ever
    unreadable = models.IntegerField(default=0)  # entries that the last good poll skipped
    revision = models.BigIntegerField(default=0)  # grows when what its lists show has changed
    acted_at = models.DateTimeField(null=True)
    watched_at = models.DateTimeField(null=True)
    inventory_at = models.DateTimeField(null=True)
    queues = models.JSONField(default=list)
    choices = models.JSONField(default=dict)  # values to offer, by option
    outlook = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    outlook_at = models.DateTimeField(null=True)
    private_data = models.JSONField(null=True)  # as the adapter last told it; None until it has
    private_data_at = models.DateTimeField(null=True)  # None if it could not be read last time
    teams = models.JSONField(null=True)  # the groups and accounts that are no catch-alls
    teams_due_at = models.DateTimeField(null=True)  # when they are to be judged again
    teams_user_count = models.IntegerField(default=0)  # which changes when a user is new

    def __str__(self) -> str:
        return self.cluster

    @property
    def reachable(self) -> bool:
        return self.polled_at is not None and not self.problem


class Node(models.Model):
    cluster = models.CharField(max_length=50)
    name = models.TextField()
    state = models.CharField(max_length=20)
    reason = models.TextField()
    queues = models.JSONField()
    features = models.JSONField(default=list)
    cpus = models.IntegerField()
    cpus_allocated = models.IntegerField()
    memory_bytes = models.BigIntegerField(null=True)
    memory_allocated_bytes = models.BigIntegerField(null=True)
    gpus = models.IntegerField()
    gpus_allocated = models.IntegerField()
    load = models.FloatField(null=True)
    memory_used_bytes = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_node_a_name")]

    def __str__(self) -> str:
        return self.name
