"""The terminals that users have open. Their keys and output are never stored."""

import secrets

from django.conf import settings
from django.db import models
from django.urls import reverse

from jobs.pages import websockets
from scheduler.terminals import Address


class Kind(models.TextChoices):
    LOGIN = "login"  # a shell on a login node
    JOB = "job"  # a shell in a job that was already running
    TOP = "top"  # the processes of such a job
    INTERACTIVE = "interactive"  # a shell in a job of its own


def new_key() -> str:
    return secrets.token_hex(12)


class Terminal(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="terminals")
    cluster = models.CharField(max_length=50)
    kind = models.CharField(max_length=20, choices=Kind)
    name = models.CharField(max_length=60, default="")  # It is empty until the user gives one.
    node = (
        models.TextField()
    )  # the login node's own name, since the cluster's may stand for several
    key = models.CharField(max_length=24, default=new_key)
    entry_key = models.BigIntegerField(null=True)  # its job's queue entry, once that is known

    # These are as the login node last reported them.
    program = models.TextField(default="")
    directory = models.TextField(default="")

    created_at = models.DateTimeField(auto_now_add=True)
    is_started = models.BooleanField(default=False)
    checked_at = models.DateTimeField(null=True)  # when a worker last tried to reach it
    # A terminal that has ended by itself stays listed, so that its owner sees why.
    ended_at = models.DateTimeField(null=True)
    end_reason = models.TextField(default="")
    ended_by = models.TextField(default="", db_default="")  # the admin who ended it as idle
    exit_code = models.IntegerField(null=True)  # It is negative for a signal.
    # A closed terminal is no longer listed. A worker hangs it up, and then deletes the row.
    closed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Terminal {self.pk} on {self.node}"

    def get_absolute_url(self) -> str:
        return reverse("terminal:page", query={"id": self.pk})

    @property
    def address(self) -> Address:
        return Address(self.node, self.key)

    @property
    def socket_path(self) -> str:
        return websockets.socket_path("terminal", terminal_id=self.pk)

    @property
    def short_node(self) -> str:
        return self.node.partition(".")[0]

    @property
    def job_name(self) -> str:
        """The name by which an interactive terminal's job is found in the queue."""
        return f"shell-{self.key[:8]}"
