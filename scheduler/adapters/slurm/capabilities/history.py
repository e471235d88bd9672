"""A user's earlier jobs on Slurm."""

from datetime import datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.shared.replies import (
    LISTING_TIMEOUT_SECONDS,
)
from scheduler.adapters.slurm import (
    history,
    squeue,
    variables,
)
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import Table
from scheduler.model.records import Listing


class SlurmHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        table = Table(history.COLUMNS)
        arguments = history.arguments(table, user, since)
        reply = Client(self.adapter).sacct(
            *arguments, env=variables.IN_UTC, timeout=LISTING_TIMEOUT_SECONDS
        )
        attempts = history.read_attempts(reply, table)
        if not attempts.jobs:
            return attempts
        table = Table(squeue.COLUMNS)
        arguments = (*squeue.arguments(table), f"--user={user}")
        reply = Client(self.adapter).ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        in_queue = squeue.read_listing(reply, table).jobs
        return Listing(history.ended(attempts.jobs, in_queue), attempts.unreadable)
