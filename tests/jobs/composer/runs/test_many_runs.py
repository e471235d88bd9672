"""One user's many runs must not slow every poll, since a slow poll also delays the next one."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.composer.models import Job, Run
from tests.jobs.active import scripted


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    return scripted.install(jobdeck, monkeypatch)["oakley"]


def accepted_runs(jobdeck, ids):
    """Create runs as Submit leaves them, before a poll has seen them."""
    recipe = {"name": "job", "cluster": "oakley", "script": "job.sh", "directory": "/home/ada"}
    jobs = Job.objects.bulk_create(Job(owner=jobdeck.user, **recipe) for _ in ids)
    Run.objects.bulk_create(
        Run(job=job, number=1, state="queued", scheduler_id=each, account_name="ada", **recipe)
        for job, each in zip(jobs, ids, strict=True)
    )


def queries_of_a_poll(jobdeck):
    with CaptureQueriesContext(connection) as queries:
        jobdeck.poll()
    return len(queries)


def test_runs_that_have_not_changed_cost_no_query_each(jobdeck, oakley):
    def costs_with(ids):
        accepted_runs(jobdeck, ids)
        oakley.queue += [scripted.job(each, "held") for each in ids]
        jobdeck.poll()
        quiet = queries_of_a_poll(jobdeck)
        oakley.queue[-1] = scripted.job(ids[-1], "running")
        return quiet, queries_of_a_poll(jobdeck)

    assert costs_with(range(1, 3)) == costs_with(range(3, 41))
    assert {run.scheduler_id for run in Run.objects.filter(state="running")} == {"2", "40"}
    assert Run.objects.filter(state="held").count() == 38


def test_run_follows_the_batch_that_its_entry_has_joined(jobdeck, oakley):
    accepted_runs(jobdeck, ["7"])
    oakley.queue = [scripted.job(7)]
    jobdeck.poll()
    assert Run.objects.get().task_counts == {}

    oakley.queue += [scripted.job("7.1", "held")]
    jobdeck.poll()

    assert Run.objects.get().task_counts == {"running": 1, "held": 1}
