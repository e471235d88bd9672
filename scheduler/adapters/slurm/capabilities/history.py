"""A user's earlier jobs on Slurm, with what they used, from sacct."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from scheduler.adapters.capabilities import History
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, listing_of
from scheduler.adapters.slurm import values, variables
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import sacct, squeue
from scheduler.adapters.slurm.replies import Table, checked_text, has_no_accounting
from scheduler.model.commands import Reply
from scheduler.model.records import JobRecord, Listing

COLUMNS = (*sacct.COLUMNS, "TotalCPU", "TRESUsageInTot")
# Without states, sacct leaves out the jobs that were cancelled before they could have started.
_FINAL_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"


class SlurmHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        table = Table(COLUMNS)
        arguments = _sacct_arguments(table, user, since)
        reply = client.sacct(*arguments, env=variables.IN_UTC, timeout=LISTING_TIMEOUT_SECONDS)
        attempts = _read_attempts(reply, table)
        if not attempts.jobs:
            return attempts
        table = Table(squeue.COLUMNS)
        arguments = (*squeue.arguments(table), f"--user={user}")
        reply = client.ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        in_queue = squeue.read_listing(reply, table).jobs
        return Listing(_ended_jobs(attempts.jobs, in_queue), attempts.unreadable)


def _sacct_arguments(table: Table, user: str, since: datetime) -> tuple[str, ...]:
    """Return arguments for TZ=UTC0. They include steps, as only steps have figures of usage."""
    window = (f"--starttime={since.astimezone(UTC):%Y-%m-%dT%H:%M:%S}", "--endtime=now")
    return (
        "--duplicates",
        *table.sacct_arguments,
        f"--user={user}",
        f"--state={_FINAL_STATES}",
        *window,
    )


def _read_attempts(reply: Reply, table: Table) -> Listing:
    if has_no_accounting(reply) or "is after end time" in reply.error_text:
        return Listing(())
    attempts: list[list[list[str]]] = []
    for row in table.delimited_rows(checked_text(reply)):
        if "." not in row[0]:
            attempts.append([row])
        elif attempts:  # a step follows its job
            attempts[-1].append(row)
    return listing_of(attempts, _record, lambda rows: "|".join(rows[0]))


def _ended_jobs(
    attempts: Sequence[JobRecord], in_queue: Sequence[JobRecord]
) -> tuple[JobRecord, ...]:
    """Return the jobs that have ended, trusting the controller over accounting.

    Only the controller knows that a job has been requeued since its last end.
    """
    accounted = {job.id: job for job in sacct.outcomes(attempts, ())}
    jobs = sacct.outcomes(attempts, in_queue)
    jobs += [
        replace(job, cpu_seconds=used.cpu_seconds, peak_memory_bytes=used.peak_memory_bytes)
        for job in sacct.with_earlier_attempts(in_queue, attempts)
        if job.state.is_final and (used := accounted.get(job.id))
    ]
    jobs.sort(key=lambda job: job.ended_at.timestamp() if job.ended_at else 0)
    return tuple(jobs[-MAX_PAST_JOBS:])


def _record(rows: list[list[str]]) -> JobRecord:
    (*job, cpu_time, _), *steps = rows
    record = sacct.record(job)
    if not record.started_at:
        return record
    seconds = values.cpu_seconds(cpu_time)
    peak = max((values.memory_used(step[-1]) or 0 for step in steps), default=0)
    return replace(
        record,
        cpu_seconds=None if seconds is None else round(seconds),
        peak_memory_bytes=peak or None,
    )
