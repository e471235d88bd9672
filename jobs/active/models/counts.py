"""The stored counts of queue entries, from which long lists take their totals."""

from django.db import models


class EntryCount(models.Model):
    """The number of entries in one block of keys that agree in the fields that lists filter by.

    `jobs.active.entries.entry_counts` keeps these rows up to date.
    """

    cluster = models.CharField(max_length=50)
    block = models.IntegerField()
    is_active = models.BooleanField()
    is_batch = models.BooleanField()
    is_task = models.BooleanField()
    user = models.TextField()
    group = models.TextField()
    account = models.TextField()
    queue = models.TextField()
    state = models.CharField(max_length=20)
    task_states = models.TextField()
    obstacle = models.CharField(max_length=20)

    entries = models.IntegerField()
    tasks = models.BigIntegerField()
    example = models.TextField()  # the scheduler's reason for one of the entries

    class Meta:
        db_table = "active_census"
        indexes = [
            models.Index(fields=["block"], name="census_block"),
            models.Index(fields=["is_active", "user"], name="census_user"),
            # The counts above a list of everyone's jobs are summed from this index alone. Every row
            # meets its condition, which keeps queries that do not state it from using it.
            models.Index(
                fields=["is_active", "state", "task_states", "is_task", "cluster", "entries"],
                condition=models.Q(entries__gt=0),
                name="census_state",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.entries} {self.state} of {self.user}"


class StaleCountBlock(models.Model):
    """Marks a block of keys whose `EntryCount` rows are out of date."""

    cluster = models.CharField(max_length=50)
    block = models.IntegerField()

    class Meta:
        db_table = "active_recount"

    def __str__(self) -> str:
        return f"{self.cluster} {self.block}"
