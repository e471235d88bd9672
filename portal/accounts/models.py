"""The models of API tokens, OpenID sign-ins, the audit log and password throttling."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    # This counts as a sign-in, for a token that was made on the command line or before an upgrade.
    vouched_at = models.DateTimeField(null=True)
    # Whether the token came back with a backup, and its owner has not yet resumed it.
    is_restored = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()

    @property
    def days_left(self) -> int:
        return round((self.expires_at - timezone.now()) / timedelta(days=1))


class Confirmation(models.Model):
    """The OpenID provider's last answer about a user, and the refresh token for asking it again."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    issuer = models.TextField()
    # It is encrypted, and empty if the provider cannot be asked.
    refresh_token = models.TextField()
    # When the refresh token expires, if the provider has said so.
    lapses_at = models.DateTimeField(null=True)
    asked_at = models.DateTimeField()
    confirmed_at = models.DateTimeField()
    refused_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


class ProviderAccount(models.Model):
    """An account at an OpenID provider by which a user has signed in."""

    user = models.ForeignKey(User, models.CASCADE, related_name="provider_accounts")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "issuer", "subject"], name="one_provider_account"
            )
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class AuditEvent(models.Model):
    """A sign-in to a site, or something that one of its users requested."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    # This is a name and not a foreign key, because a refused name may belong to no user.
    user = models.CharField(max_length=200)
    address = models.CharField(max_length=60)
    action = models.CharField(max_length=50)
    detail = models.TextField()
    outcome = models.CharField(max_length=10)  # This is a `jobs.auditing.Outcome`.
    reason = models.TextField(default="")

    def __str__(self) -> str:
        return f"{self.user}: {self.action}"


class AuditSubject(models.Model):
    """A job or another thing that an event concerns.

    It has no foreign key to that thing, so that the log outlasts it.
    """

    event = models.ForeignKey(AuditEvent, models.CASCADE, related_name="subjects")
    name = models.CharField(max_length=200, default="")
    owner = models.CharField(max_length=200, default="")
    cluster = models.CharField(max_length=50, default="")
    scheduler_id = models.TextField(default="")
    # The part of the id that an array's tasks share.
    job_number = models.CharField(max_length=20, default="")
    job_key = models.BigIntegerField(null=True)  # The job's key in My Jobs.

    # These are empty unless the event has left the work to a worker.
    work_kind = models.CharField(max_length=10, default="")
    work_key = models.BigIntegerField(null=True, db_index=True)
    outcome = models.CharField(max_length=10, default="", db_index=True)
    reason = models.TextField(default="")

    def __str__(self) -> str:
        """Describe the subject, as in “ada's “benzene” on oakley, id 44”."""
        words = [
            self.owner and f"{self.owner}'s",
            self.name and f"“{self.name}”",
            self.cluster and (f"on {self.cluster}" if self.owner or self.name else self.cluster),
        ]
        parts = [" ".join(filter(None, words)), self.scheduler_id and f"id {self.scheduler_id}"]
        return ", ".join(filter(None, parts))


class PasswordFailure(models.Model):
    """A sign-in whose password was wrong or is still being checked. See `throttling`."""

    class Source(models.TextChoices):
        KNOWN_BROWSER = "known browser"
        KNOWN_ADDRESS = "known address"
        OTHER_ADDRESS = "other address"

    at = models.DateTimeField(default=timezone.now, db_index=True)
    name_bucket = models.PositiveIntegerField(db_index=True)
    source_kind = models.CharField(max_length=20)
    source = models.CharField(max_length=60, db_index=True)  # This is a browser's id or a network.

    def __str__(self) -> str:
        return f"{self.source} at {self.at}"


class KnownAddress(models.Model):
    """A network from which a user has signed in by password."""

    user = models.ForeignKey(User, models.CASCADE, related_name="known_addresses")
    network = models.CharField(max_length=60)
    signed_in_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["user", "network"], name="known_address"),)

    def __str__(self) -> str:
        return self.network
