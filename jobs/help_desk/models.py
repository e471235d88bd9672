"""The record of a message to the help desk. Its text is never stored."""

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class HelpRequest(models.Model):
    """A message that was sent, or may have been. It keeps a repeat from being sent too."""

    class Status(models.TextChoices):
        SENDING = "sending"
        SENT = "sent"
        UNKNOWN = "unknown"  # The mail server's answer did not come.

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    token = models.UUIDField()  # This identifies the page that sent it.
    digest = models.CharField(max_length=64)  # This is a hash of the subject and the text.
    status = models.CharField(max_length=10, choices=Status, default=Status.SENDING)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Help request {self.pk}"
