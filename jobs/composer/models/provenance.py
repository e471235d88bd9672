"""What is recorded of a run: the code that it was submitted with, and the files that it made."""

from django.db import models
from django.utils import timezone

from jobs.composer.models.jobs import Job
from jobs.composer.models.runs import Run


class CodeRecord(models.Model):
    """The code, the software and the form that a run had when it was submitted."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="code_record")
    # The commit is repeated here, so that a list of runs need not read each snapshot.
    commit = models.CharField(max_length=64, default="")
    has_changes = models.BooleanField(default=False)
    # This is a `Snapshot`, encoded by jobs.pages.non_utf8.portable. It is null if that failed.
    snapshot = models.JSONField(null=True)
    problem = models.TextField(default="")  # This says why there is no snapshot.
    software = models.JSONField(default=list)  # These are pairs of a kind and a name.
    form = models.JSONField(null=True)  # These are the fields of the job's `JobForm`.
    # These are pairs of a path and a text: the scripts that Jobdeck wrote, the shell script first.
    copies = models.JSONField(default=list, db_default=[])

    def __str__(self) -> str:
        return str(self.run)

    @property
    def own_folder(self) -> str:
        return str((self.form or {}).get("own_folder", ""))


class CodeContent(models.Model):
    """The content of a file in a snapshot. It is stored once for all the runs of a job."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    compressed = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "digest"], name="one_content_a_job")]

    def __str__(self) -> str:
        return self.digest


class EndRecord(models.Model):
    """The files that were written while a run ran, and the memory that it took."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    # Each is a list of a portable path in the job's directory, a size and a modification time.
    files = models.JSONField(default=list)
    is_partial = models.BooleanField(default=False)  # Whether there may be more files.
    # This is kept for when History has dropped the run's entry.
    peak_memory_bytes = models.BigIntegerField(null=True)
    recorded_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.run)
