"""What was last found out about the use of an app or a terminal."""

from django.db import models


class Kind(models.TextChoices):
    APP = "app"
    TERMINAL = "terminal"


class ActivityCheck(models.Model):
    kind = models.CharField(max_length=10, choices=Kind)
    key = models.BigIntegerField()  # the key of the session or of the terminal
    requested_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)
    # This says why the check could not tell whether it is idle. It never quotes the cluster.
    problem = models.TextField(default="")
    is_connected = models.BooleanField(null=True)
    is_busy = models.BooleanField(default=False)
    active_at = models.DateTimeField(null=True)  # when it is last known to have been used or busy

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_activity_check")]

    def __str__(self) -> str:
        return f"Activity of {self.kind} {self.key}"
