"""The jobs that users are watching, and whether each notification has been delivered."""

from django.contrib.auth.models import User
from django.db import models

from jobs.active.models import QueueEntry
from jobs.composer.models.runs import Run


class Watch(models.Model):
    """A user's request to be notified when a run, or a job of theirs from a shell, ends."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    entry = models.ForeignKey(QueueEntry, models.CASCADE, null=True, related_name="+")
    shown_at = models.DateTimeField(null=True)
    is_mailed = models.BooleanField(default=False)
    # After the mail server has failed, the next try waits until this time.
    mail_after = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "entry"], name="one_watch")]

    def __str__(self) -> str:
        return str(self.run or self.entry)
