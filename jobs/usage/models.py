"""The stored samples of usage, the daily totals from accounting, and how each is being read."""

from enum import StrEnum

from django.db import models

from jobs.active.models import QueueEntry
from jobs.usage.series import COARSE, FINE, Series


class SeriesKind(StrEnum):
    """What a stored series measures."""

    SHARE = "share"  # a job's own usage on each node
    NODE = "node"  # whole nodes, as measured by the cluster's usage source
    REPORTED = "reported"  # whole nodes, by the scheduler's delayed readings
    TOTALS = "totals"  # the totals of the cluster and of each queue


class PackedSeries(models.Model):
    """A row that holds a packed `Series`. Its times are in seconds since the epoch."""

    kind = models.CharField(max_length=10)
    start = models.FloatField()
    end = models.FloatField()
    data = models.BinaryField()

    class Meta:
        abstract = True

    @staticmethod
    def columns_for(kind: str, series: Series) -> dict[str, object]:
        """Return the values of this class's fields for a row that holds the series."""
        start, end = float(series.times[0] - series.spans[0]), float(series.times[-1])
        data = series.pack(FINE if kind == SeriesKind.TOTALS else COARSE)
        return {"kind": kind, "start": start, "end": end, "data": data}

    @property
    def series(self) -> Series:
        return Series.unpack(self.data)


class SampleRound(PackedSeries):
    """Recent samples of a whole cluster, soon compacted into `ClusterSeries` and `JobSeries`."""

    cluster = models.CharField(max_length=50)

    class Meta:
        db_table = "usage_round"
        indexes = [models.Index(fields=["cluster", "kind", "end"], name="round_end")]

    def __str__(self) -> str:
        return f"{self.cluster} {self.kind} at {self.end}"


class ClusterSeries(PackedSeries):
    """Up to a day of one shard of a cluster's nodes, or of its totals. Age downsamples it."""

    cluster = models.CharField(max_length=50)
    shard = models.IntegerField()
    step = models.IntegerField(default=0)  # the seconds between points, or 0 if not downsampled

    class Meta:
        db_table = "usage_history"
        indexes = [
            models.Index(fields=["cluster", "kind", "shard", "end"], name="history_shard"),
            models.Index(fields=["step", "end"], name="history_age"),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.kind} {self.shard} to {self.end}"


class JobSeries(PackedSeries):
    """A job's nodes over its lifetime, in a bounded number of points. Age does not reduce them."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="curves", db_index=False)
    cores = models.FloatField(null=True)  # the average of busy cores, over all the job's nodes

    class Meta:
        db_table = "usage_curve"
        constraints = [models.UniqueConstraint(fields=["entry", "kind"], name="one_curve_a_kind")]
        indexes = [
            models.Index(fields=["end"], name="curve_age"),
            # The report takes `cores` from here, and so reads none of the samples.
            models.Index(fields=["kind", "entry", "cores"], name="curve_cores"),
        ]

    def __str__(self) -> str:
        return f"{self.entry_id} {self.kind}"


class SamplingStatus(models.Model):
    """When a cluster was last sampled, and what its usage source needs for the next round."""

    cluster = models.CharField(primary_key=True, max_length=50)
    began_at = models.FloatField(default=0)  # when the last round began
    rest_until = models.FloatField(default=0)  # no round begins before this time
    reported_at = models.FloatField(default=0)  # when the scheduler's readings were last stored
    memory = models.JSONField(default=dict)  # what the usage source remembers between rounds
    problem = models.TextField(default="")

    def __str__(self) -> str:
        return self.cluster


class DailyUsage(models.Model):
    """What one user's jobs held on one day under one account and group, by the accounting.

    These rows outlive both History and the scheduler's own records.
    """

    cluster = models.CharField(max_length=50)
    day = models.DateField()
    user = models.TextField()
    group = models.TextField()
    account = models.TextField()
    jobs = models.BigIntegerField()
    continued_jobs = models.BigIntegerField()  # Those of `jobs` that ran on from the day before.
    core_seconds = models.BigIntegerField()
    gpu_seconds = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "day"], name="daily_usage_day")]

    def __str__(self) -> str:
        return f"{self.user} on {self.day}"


class AccountedDay(models.Model):
    """The record that a day has been read from accounting, even if no job ran on it."""

    cluster = models.CharField(max_length=50)
    day = models.DateField()
    start = models.DateTimeField()  # It shows whether the time zone has changed since.
    is_everyones = models.BooleanField()  # A personal portal may read only its user's jobs.
    read_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # When to read the day again, if ever.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "day"], name="one_accounted_day")]

    def __str__(self) -> str:
        return f"{self.cluster} on {self.day}"


class AccountingStatus(models.Model):
    """How the reading of a cluster's accounting is going, and who leads its accounts."""

    cluster = models.CharField(primary_key=True, max_length=50)
    rest_until = models.DateTimeField(null=True)  # No day is read before this time.
    problem = models.TextField(default="")  # Why the last reading failed.
    is_off = models.BooleanField(default=False)
    # Why accounting hides other users' jobs from the account that polls, if it does.
    why_private = models.TextField(default="")
    kept_since = models.DateTimeField(null=True)
    has_gpus = models.BooleanField(default=True)

    leaders = models.JSONField(default=dict)  # The names of the leaders, by account.
    parents = models.JSONField(default=dict)  # The account above each account.
    leaders_at = models.DateTimeField(null=True)  # When those two were last read.

    def __str__(self) -> str:
        return self.cluster

    @classmethod
    def of(cls, cluster_id: str) -> "AccountingStatus":
        return cls.objects.filter(cluster=cluster_id).first() or cls(cluster=cluster_id)
