"""Who each user is on each cluster, and what a site remembers about their Unix accounts."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class Identity(models.Model):
    """A user's Unix account and groups on one cluster, as that cluster last reported them."""

    # A site relies on the last result for this long while a cluster does not answer its checks.
    CHECK_VALID_FOR = timedelta(hours=12)
    # These are the fields that a site's check of the account writes.
    CHECKED_FIELDS = (
        *("name", "groups", "checked_at", "attempted_at", "held_since"),
        *("uid", "full_name", "is_local", "home", "marker", "missing_since", "was_deleted"),
    )

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    cluster = models.CharField(max_length=50)
    name = models.TextField(default="")  # It is empty if the user has no account that may be used.
    groups = models.JSONField(default=list)
    accounts = models.JSONField(default=list)
    checked_at = models.DateTimeField(null=True)  # When the name and groups were last confirmed.
    # When a check was last tried, successful or not.
    attempted_at = models.DateTimeField(null=True)
    accounts_at = models.DateTimeField(null=True)
    # The project account that the user has chosen for jobs that name none.
    default_account = models.TextField(default="")
    # The user's past jobs have been fetched up to this time.
    history_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)  # When the user last used the site, to the hour.
    # Jobs from before this time belong to the previous holder of the name.
    held_since = models.DateTimeField(null=True)

    # On a site, the remaining fields distinguish the account from a later one of the same name.
    # `unix_accounts.Account` explains them.
    uid = models.BigIntegerField(null=True)  # It is None until the account is first seen.
    full_name = models.TextField(default="")
    is_local = models.BooleanField(default=False)
    home = models.TextField(default="")
    marker = models.TextField(null=True)  # noqa: DJ001 (None until read, empty if none can be made)
    missing_since = models.DateTimeField(null=True)
    # It is false for an account that may only be missing in an outage.
    was_deleted = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "cluster"], name="one_identity")]

    def __str__(self) -> str:
        return f"{self.name} on {self.cluster}"

    @property
    def is_confirmed(self) -> bool:
        """Whether the last successful check is recent enough for a site to rely on."""
        if self.checked_at is None:
            return False
        return (self.attempted_at or self.checked_at) - self.checked_at <= self.CHECK_VALID_FOR


class RefusedLogin(models.Model):
    """A login node's recent refusal of a site's certificate."""

    node = models.TextField()
    # It is empty if the refusal was not the account's fault, or if a later login has succeeded.
    account = models.TextField()
    groups = models.JSONField(default=list)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.account} on {self.node}"


class Retirement(models.Model):
    """The record that a user was deactivated because their name passed to another person."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    name = models.TextField(db_index=True)
    at = models.DateTimeField(default=timezone.now)
    reason = models.TextField()
    # Whether a later retirement of the same name has been undone.
    is_passed_over = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
