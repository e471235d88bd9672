from datetime import timedelta

from django.contrib.auth.models import User
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone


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


class Identity(models.Model):
    """Who a user is on a cluster, by that cluster's own word."""

    # For how long a site goes by the last answer of a cluster that gives no more.
    ANSWER_STANDS_FOR = timedelta(hours=12)
    # What a site's check of the account writes.
    CHECKED_FIELDS = (
        *("name", "groups", "checked_at", "attempted_at", "held_since"),
        *("uid", "full_name", "is_local", "home", "marker", "missing_since", "was_deleted"),
    )

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    cluster = models.CharField(max_length=50)
    name = models.TextField(default="")  # empty if they have no account that may be used
    groups = models.JSONField(default=list)
    accounts = models.JSONField(default=list)
    checked_at = models.DateTimeField(null=True)  # when the name and groups were last learnt
    attempted_at = models.DateTimeField(null=True)  # or last asked for
    accounts_at = models.DateTimeField(null=True)
    default_account = models.TextField(default="")  # the user's choice, for jobs that name none
    history_at = models.DateTimeField(null=True)  # up to when their earlier jobs are filled in
    used_at = models.DateTimeField(null=True)  # when they last used the site, to the hour
    held_since = models.DateTimeField(null=True)  # jobs from before are of the name's last holder

    # What tells the account from a later one of its name, on a site. See unix_accounts.Account.
    uid = models.BigIntegerField(null=True)  # None until the account is first seen
    full_name = models.TextField(default="")
    is_local = models.BooleanField(default=False)
    home = models.TextField(default="")
    marker = models.TextField(null=True)  # noqa: DJ001 (None until read, empty if none can be made)
    missing_since = models.DateTimeField(null=True)
    was_deleted = models.BooleanField(default=False)  # and is not only missing in an outage

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_identity")]

    def __str__(self) -> str:
        return f"{self.name} on {self.cluster}"

    @property
    def stands(self) -> bool:
        """Whether a site may still go by the name and the groups."""
        if self.checked_at is None:
            return False
        return (self.attempted_at or self.checked_at) - self.checked_at <= self.ANSWER_STANDS_FOR


class RefusedLogin(models.Model):
    """A login node's recent refusal of a site's certificate."""

    node = models.TextField()
    account = models.TextField()  # empty if the refusal says nothing of the account, or no longer
    groups = models.JSONField(default=list)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.account} on {self.node}"


class Retirement(models.Model):
    """A user whose name has passed to another account."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    name = models.TextField(db_index=True)
    at = models.DateTimeField(default=timezone.now)
    reason = models.TextField()
    is_passed_over = models.BooleanField(default=False)  # a later one of this name was undone

    def __str__(self) -> str:
        return self.name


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


class UnfinishedWrite(models.Model):
    """A file or directory that Jobdeck is making, and removes if the process that makes it dies."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    cluster = models.CharField(max_length=50)
    path = models.TextField()  # as by jobs.pages.names.portable
    job_token = models.UUIDField(null=True)  # set if the path is a job's directory, not a draft
    rounds_left = models.IntegerField()  # of recovery, until the path is removed
    removals = models.IntegerField(default=0)  # that have been tried

    def __str__(self) -> str:
        return self.path
