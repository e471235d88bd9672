"""What polls store about a cluster: how polling is going, and the cluster's nodes."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class ClusterStatus(models.Model):
    """The state of a cluster's polling, and what polls have learnt besides jobs and nodes."""

    cluster = models.CharField(primary_key=True, max_length=50)
    polled_at = models.DateTimeField(null=True)  # When the last successful poll began.
    attempted_at = models.DateTimeField(null=True)  # When the last poll ended, successful or not.
    poll_duration = models.FloatField(default=0)
    # How long a slow scheduler is left alone after a poll.
    rest_seconds = models.FloatField(default=0)
    problem = models.TextField(default="")  # Why the last poll failed.
    failures = models.BigIntegerField(default=0)  # How many polls have ever failed.
    # How many queue entries the last successful poll skipped.
    unreadable = models.IntegerField(default=0)
    # It grows whenever the cluster's lists of jobs change.
    revision = models.BigIntegerField(default=0)
    acted_at = models.DateTimeField(null=True)
    watched_at = models.DateTimeField(null=True)
    inventory_at = models.DateTimeField(null=True)
    queues = models.JSONField(default=list)
    # The values that forms offer, by the name of the job option.
    choices = models.JSONField(default=dict)
    outlook = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    outlook_at = models.DateTimeField(null=True)
    # What the scheduler hides from its users, or None until the adapter has reported that.
    private_data = models.JSONField(null=True)
    # It is None if the last attempt to read `private_data` failed.
    private_data_at = models.DateTimeField(null=True)
    # The cluster's work groups: those Unix groups and accounts that not nearly everyone is in.
    teams = models.JSONField(null=True)
    teams_due_at = models.DateTimeField(null=True)  # When the work groups are next to be found.
    # The number of users when the work groups were found, by which a new user is noticed.
    teams_user_count = models.IntegerField(default=0)

    def __str__(self) -> str:
        return self.cluster

    @property
    def reachable(self) -> bool:
        return self.polled_at is not None and not self.problem


class Node(models.Model):
    """A compute node, as the last poll of the cluster's inventory found it."""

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
