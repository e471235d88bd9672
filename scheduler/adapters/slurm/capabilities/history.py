"""A user's earlier jobs on Slurm, with what they used, from sacct."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from scheduler.adapters.capabilities import History
from scheduler.adapters.shared.capabilities.history import MAX_PAST_JOBS
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS, joined, listing_of
from scheduler.adapters.slurm import values, variables
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.listing import sacct, squeue
from scheduler.adapters.slurm.replies import Table, checked_text, has_no_accounting
from scheduler.model.commands import Reply
from scheduler.model.records import JobRecord, Listing

COLUMNS = (*sacct.COLUMNS, "TotalCPU", "TRESUsageInTot")
# Without states, sacct leaves out the jobs that were cancelled before they could have started.
_FINAL_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
# slurmdbd.conf's MaxQueryTimeRange, and slurmdbd's own limit on the size of an answer.
_TOO_MUCH = re.compile(r"Too wide of a date range|Query result exceeds size limit")
_NARROWEST_WINDOW = timedelta(hours=6)


class SlurmHistory(History):
    def past_jobs(self, user: str, since: datetime) -> Listing:
        client = Client(self.adapter)
        found = joined(_windows(client, user, since))
        if not found.jobs:
            return found
        # An attempt that ended on the border of two windows is in both.
        attempts = sacct.with_other_exit_codes(client, list(dict.fromkeys(found.jobs)))
        table = squeue.listing_table()
        arguments = (*squeue.arguments(table), f"--user={user}")
        reply = client.ask("squeue", *arguments, timeout=LISTING_TIMEOUT_SECONDS)
        in_queue = squeue.read_listing(reply, table).jobs
        return Listing(_ended_jobs(attempts, in_queue), found.unreadable)


def _windows(client: Client, user: str, start: datetime) -> Iterator[Listing]:
    """Yield the attempts that ended since `start`, in windows as wide as accounting allows."""
    now = datetime.now(UTC)
    width = now - start
    while True:
        is_last = start + width >= now - timedelta(seconds=1)  # as halves are rounded
        table = Table(COLUMNS)
        reply = client.sacct(
            # Steps are included, as only they have figures of usage.
            *("--duplicates", *table.sacct_arguments, f"--user={user}", f"--state={_FINAL_STATES}"),
            f"--starttime={values.in_utc(start)}",
            f"--endtime={'now' if is_last else values.in_utc(start + width)}",
            env=variables.IN_UTC,
            timeout=LISTING_TIMEOUT_SECONDS,
        )
        if _TOO_MUCH.search(reply.error_text) and width / 2 >= _NARROWEST_WINDOW:
            width /= 2
            continue
        yield _read_attempts(reply, table)
        if is_last:
            return
        start += width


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
