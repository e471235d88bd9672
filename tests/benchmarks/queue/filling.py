# ruff: noqa: F821
"""Run in a portal's `manage shell`, with USER, JOBS and ENTRIES set: My Jobs and a long History."""

from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from jobs.active.entries import bulk_write, entry_counts, from_records
from jobs.active.models import QueueEntry
from jobs.composer.models import Job, Run
from scheduler.model.records import JobRecord
from scheduler.model.states import State

owner, now = User.objects.get(username=USER), timezone.now()
recipe = {"cluster": "oakley", "script": "job.sh", "directory": "/home/ada/jobdeck/sweep"}
made = Job.objects.bulk_create(Job(owner=owner, name=f"job {n}", **recipe) for n in range(JOBS))
Run.objects.bulk_create(
    Run(job=job, number=1, name=job.name, state="completed", scheduler_id=job.pk, **recipe)
    for job in made
)

# A thousand of them are made as the mirror would, and the database copies those. Of 200 users,
# the measured one has a tenth of the jobs.
first = []
for n in range(1000):
    user = USER if n % 10 == 0 else f"user{n % 199}"
    account = "chem" if n % 5 == 0 else f"project{n % 199 % 40}"
    record = JobRecord(
        id=str(n),
        submission_id=str(n),
        name=f"model-{n}",
        state=State.FAILED if n % 7 == 0 else State.COMPLETED,
        **{"user": user, "group": account, "account": account, "queue": "batch", "nodes": "node01"},
        **dict.fromkeys(("submitted_at", "started_at", "ended_at"), now),
    )
    first.append(from_records.as_entry("seed", str(n), record, now))
    first[-1].is_listed = False
bulk_write.save(first)

number = '(100000000 + copy.n * 1000 + "number")'
seconds_ago = f'({ENTRIES} - copy.n * 1000 - "number") * 10'
ended = {
    "sqlite": f"datetime('now', '-' || ({seconds_ago}) || ' seconds')",
    "postgresql": f"now() - {seconds_ago} * interval '1 second'",
}[connection.vendor]
values = {f'"{each.column}"': f'"{each.column}"' for each in QueueEntry._meta.fields[1:]}
values |= dict.fromkeys(('"scheduler_id"', '"submission_id"', '"slot"'), f"CAST({number} AS text)")
values |= dict.fromkeys(('"submitted_at"', '"started_at"', '"ended_at"'), ended)
values |= {'"number"': number, '"cluster"': "'oakley'", '"search_text"': f"{number} || search_text"}
with connection.cursor() as cursor:
    cursor.execute(
        "UPDATE composer_job SET current_run_id = "
        "(SELECT id FROM composer_run WHERE job_id = composer_job.id)"
    )
    seed = f'SELECT * FROM active_queueentry WHERE "key" BETWEEN {first[0].key} AND {first[-1].key}'
    for copy in range(ENTRIES // 1000):
        cursor.execute(
            f"INSERT INTO active_queueentry ({', '.join(values)}) "
            f"SELECT {', '.join(values.values())} "
            f"FROM (SELECT {copy} AS n) AS copy, ({seed}) AS seed"
        )
    QueueEntry.objects.filter(cluster="seed").delete()
    if connection.vendor == "postgresql":
        cursor.execute("VACUUM ANALYZE")  # as it would have by itself, in the months that this took
last = QueueEntry.objects.latest("key").key
entry_counts.mark_keys_stale([("oakley", key) for key in [*range(first[0].key, last, 1000), last]])
entry_counts.recount_stale("oakley")
