# ruff: noqa: F821
"""Run in a portal's `manage shell`, with USER, JOBS and ENTRIES set: My Jobs and a long History.

A tenth of the History is made as the mirror would make it, and the database copies that with later
ids and times. It covers 100 days, on 2,000 nodes. Of 200 users, the measured one has a tenth of the
jobs, and their group has a fifth.
"""

import random
from dataclasses import replace
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection, transaction
from django.utils import timezone

from jobs.active.entries import bulk_write, entry_counts, from_records
from jobs.active.models import QueueEntry
from jobs.composer.models import Job, Run
from jobs.usage.models import JobSeries
from scheduler.model.records import JobRecord
from scheduler.model.states import Cause, State

COPIES, PERIOD = 10, timedelta(days=10)
FIRST_ID, IDS_PER_COPY = 10_000_000, 1_000_000
PROGRAMS = """
    align anneal assemble bash blast cfd dock equil eval fold gromacs interactive lammps md model
    nf-trim orca prod relax render scf sim snakejob train vasp wrf
""".split()  # noqa: SIM905
SUBJECTS = ["benzene", "chr", "frame", "lr0.0", "mesh", "sample", "seed", "water", "zeolite", ""]
STATES = {State.COMPLETED: 80, State.FAILED: 14, State.CANCELLED: 6}
chance, now = random.Random(1), timezone.now()


def add_my_jobs():
    owner = User.objects.get(username=USER)
    recipe = {"cluster": "oakley", "script": "job.sh", "directory": "/home/ada/jobdeck/sweep"}
    jobs = (Job(owner=owner, name=f"job {n}", **recipe) for n in range(JOBS))
    Run.objects.bulk_create(
        Run(job=job, number=1, name=job.name, state="completed", scheduler_id=job.pk, **recipe)
        for job in Job.objects.bulk_create(jobs)
    )
    execute(
        "UPDATE composer_job SET current_run_id = "
        "(SELECT id FROM composer_run WHERE job_id = composer_job.id)"
    )


def execute(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)


def similar_jobs(first, count):
    """Yield the jobs that one user submits together. Each user runs a few programs only."""
    person = 0 if chance.random() < 0.1 else chance.randrange(1, 200)
    user = f"user{person}" if person else USER
    account = "chem" if person % 9 == 0 else f"project{person % 40}"
    program = chance.choice(random.Random(person).sample(PROGRAMS, 4))
    name = f"{program}{chance.choice('-_')}{chance.choice(SUBJECTS)}"
    queue = chance.choices(["batch", "debug", "gpu", "long"], [70, 10, 15, 5])[0]
    width = chance.choices([1, 2, 8, 64], [900, 60, 38, 2])[0]
    wait, length = chance.lognormvariate(5, 2), chance.lognormvariate(7, 1.5)
    for number in range(first, first + count):
        state = chance.choices(list(STATES), STATES.values())[0]
        node = chance.randrange(2000 // width) * width
        nodes = f"node{node:04}" if width == 1 else f"node[{node:04}-{node + width - 1:04}]"
        ended = now - PERIOD * COPIES * (1 - number / ENTRIES)
        ended = ended.replace(microsecond=0)
        ran = timedelta(seconds=round(length * chance.uniform(0.5, 1.5)))
        waited = timedelta(seconds=round(wait * chance.uniform(0, 2)))
        record = JobRecord(
            id=str(FIRST_ID + number),
            submission_id=str(FIRST_ID + number),
            name=f"{name}{chance.randrange(1000)}",
            state=state,
            cause=Cause.EXIT_CODE if state is State.FAILED else None,
            **{"user": user, "group": account, "account": account, "queue": queue},
            **{"cpus": 16 * width, "gpus": width * (queue == "gpu"), "node_count": width},
            directory=f"/home/{user}/{program}/{first}",
            submitted_at=ended - ran - waited,
            ended_at=ended,
        )
        if state is not State.CANCELLED:
            busy = round(ran.total_seconds() * record.cpus * chance.random())
            record = replace(record, started_at=ended - ran, nodes=nodes, cpu_seconds=busy)
        yield record


def entry_of(record):
    entry = from_records.as_entry("oakley", record.id, record, record.ended_at)
    entry.is_listed = False
    return entry


def as_array(records):
    """Store a batch entry for the records, and return them as its tasks."""
    first = records[0]
    batch = entry_of(replace(first, nodes="", ended_at=records[-1].ended_at))
    batch.is_batch, batch.slot, batch.task_count = True, f"{first.id} batch", len(records)
    batch.task_counts, batch.task_states = {first.state: len(records)}, f",{first.state},"
    bulk_write.save([batch])
    shared = {"submission_id": first.id, "name": first.name, "state": first.state}
    tasks = [
        entry_of(replace(each, id=f"{first.id}_{index}", **shared))
        for index, each in enumerate(records)
    ]
    for task in tasks:
        task.batch_id = batch.key
    return tasks


def add_first_period():
    count = 0
    while count < ENTRIES // COPIES:
        size = chance.choices([1, 5, 30, 200], [60, 25, 12, 3])[0]
        records = list(similar_jobs(count, min(size, ENTRIES // COPIES - count)))
        is_array = len(records) > 1 and chance.random() < 0.1
        bulk_write.save(as_array(records) if is_array else [entry_of(each) for each in records])
        count += len(records)


def add_copy(copy, first_key, last_key):
    keys, days = copy * (last_key - first_key + 1), copy * PERIOD.days
    later = {
        "sqlite": f"datetime({{}}, '+{days} days')",
        "postgresql": f"{{}} + interval '{24 * days} hours'",
    }[connection.vendor]
    number = f'"number" + {copy * IDS_PER_COPY}'
    values = {each.column: f'"{each.column}"' for each in QueueEntry._meta.fields}
    values |= {"key": f'"key" + {keys}', "batch_id": f"batch_id + {keys}", "number": number}
    for column in ("scheduler_id", "submission_id", "slot", "search_text"):
        values[column] = f"({number}) || substr({column}, {len(str(FIRST_ID)) + 1})"
    for column in ("submitted_at", "started_at", "ended_at", "changed_at"):
        values[column] = later.format(column)
    columns = ", ".join(f'"{column}"' for column in values)
    execute(
        f"INSERT INTO active_queueentry ({columns}) SELECT {', '.join(values.values())} "
        f'FROM active_queueentry WHERE "key" BETWEEN {first_key} AND {last_key} ORDER BY "key"'
    )


def add_measurements(since_key):
    """Give the latest jobs the busy cores that the report reads, beside samples of a usual size."""
    samples = {"sqlite": "zeroblob(700)", "postgresql": "repeat('0', 700)::bytea"}
    execute(
        f'INSERT INTO {JobSeries._meta.db_table} (entry_id, kind, "start", "end", data, cores) '
        f"""SELECT "key", 'share', 0, {now.timestamp()}, {samples[connection.vendor]}, """
        f'cpus * efficiency FROM active_queueentry WHERE "key" >= {since_key} AND NOT is_batch'
    )


def add_history():
    before = QueueEntry.with_batches.order_by("key").values_list("key", flat=True).last() or 0
    added = QueueEntry.with_batches.filter(key__gt=before).values_list("key", flat=True)
    with transaction.atomic():
        add_first_period()
    first_key, last_key = added.earliest("key"), added.latest("key")
    for copy in range(1, COPIES):
        add_copy(copy, first_key, last_key)
    newest = added.latest("key")
    add_measurements(newest - (last_key - first_key))
    for statement in connection.ops.sequence_reset_sql(no_style(), [QueueEntry]):
        execute(statement)
    if connection.vendor == "postgresql":
        execute("VACUUM ANALYZE")  # as it would have by itself, in the months that this took
    entry_counts.mark_keys_stale(("oakley", key) for key in range(first_key, newest + 1))
    entry_counts.recount_stale("oakley")


add_my_jobs()
add_history()
