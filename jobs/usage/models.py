from enum import StrEnum

from django.db import models

from jobs.active.models import QueueEntry
from jobs.usage.series import COARSE, FINE, Series


class Kind(StrEnum):
    SHARE = "share"  # a job's own part of each node
    NODE = "node"  # whole nodes, measured
    REPORTED = "reported"  # whole nodes, by the scheduler's slow figures
    TOTALS = "totals"  # the cluster and each of its queues


class Stored(models.Model):
    """A packed `Series`. Times are in seconds since the epoch."""

    kind = models.CharField(max_length=10)
    start = models.FloatField()
    end = models.FloatField()
    data = models.BinaryField()

    class Meta:
        abstract = True

    @staticmethod
    def columns_for(kind: str, series: Series) -> dict[str, object]:
        start, end = float(series.times[0] - series.spans[0]), float(series.times[-1])
        data = series.pack(FINE if kind == Kind.TOTALS else COARSE)
        return {"kind": kind, "start": start, "end": end, "data": data}

    @property
    def series(self) -> Series:
        return Series.unpack(self.data)


class Round(Stored):
    """Fresh samples of a whole cluster. They are soon folded into the two below."""

    cluster = models.CharField(max_length=50)

    class Meta:
        indexes = [models.Index(fields=["cluster", "kind", "end"], name="round_end")]

    def __str__(self) -> str:
        return f"{self.cluster} {self.kind} at {self.end}"


class History(Stored):
    """Up to a day of a group of nodes, or of the totals. It is made coarser as it ages."""

    cluster = models.CharField(max_length=50)
    shard = models.IntegerField()
    step = models.IntegerField(default=0)  # 0 is as sampled

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "kind", "shard", "end"], name="history_shard"),
            models.Index(fields=["step", "end"], name="history_age"),
        ]

    def __str__(self) -> str:
        return f"{self.cluster} {self.kind} {self.shard} to {self.end}"


class Curve(Stored):
    """A job's nodes over its life, in a bounded number of points. Age makes it no coarser."""

    entry = models.ForeignKey(QueueEntry, models.CASCADE, related_name="curves", db_index=False)
    cores = models.FloatField(null=True)  # kept busy on average, over all its nodes

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "kind"], name="one_curve_a_kind")]
        indexes = [models.Index(fields=["end"], name="curve_age")]

    def __str__(self) -> str:
        return f"{self.entry_id} {self.kind}"


class SamplingStatus(models.Model):
    cluster = models.CharField(primary_key=True, max_length=50)
    began_at = models.FloatField(default=0)  # the last round
    rest_until = models.FloatField(default=0)  # no round begins before this time
    reported_at = models.FloatField(default=0)
    memory = models.JSONField(default=dict)  # the source's
    problem = models.TextField(default="")

    def __str__(self) -> str:
        return self.cluster
