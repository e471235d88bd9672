"""Announcements and their dismissals, and the terms that users have accepted."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class Level(models.TextChoices):
    INFO = "info", "Information"
    SUCCESS = "success", "Good news"
    WARNING = "warning", "Warning"
    DANGER = "danger", "Urgent"


class Announcement(models.Model):
    text = models.TextField()  # Markdown
    # This grows when the text changes, and a dismissal holds for only one version.
    version = models.PositiveIntegerField(default=1)
    level = models.CharField(max_length=10, choices=Level.choices, default=Level.INFO)
    is_dismissible = models.BooleanField(default=True)
    starts_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(null=True)
    author = models.CharField(max_length=150)

    def __str__(self) -> str:
        return f"Announcement {self.pk}"

    @property
    def has_ended(self) -> bool:
        return self.ends_at is not None and self.ends_at <= timezone.now()

    @property
    def has_started(self) -> bool:
        return self.starts_at <= timezone.now()


class Dismissal(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    announcement = models.ForeignKey(Announcement, models.CASCADE, related_name="dismissals")
    version = models.PositiveIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint("user", "announcement", "version", name="one_dismissal")
        ]

    def __str__(self) -> str:
        return f"Dismissal of announcement {self.announcement_id}"


class PostedFromFile(models.Model):
    """An entry of centre.toml that has been posted. It outlasts an announcement that is deleted."""

    digest = models.CharField(primary_key=True, max_length=16)
    announcement = models.OneToOneField(Announcement, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.digest


class TermsVersion(models.Model):
    """A text of the terms that has been shown to someone."""

    id = models.CharField(primary_key=True, max_length=16)
    text = models.TextField()

    def __str__(self) -> str:
        return self.id


class Acceptance(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    version = models.ForeignKey(TermsVersion, models.PROTECT, related_name="+")
    accepted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint("user", "version", name="one_acceptance")]

    def __str__(self) -> str:
        return f"Acceptance of {self.version_id}"
