"""Who each user is on each cluster, and what a site remembers about their Unix accounts."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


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
