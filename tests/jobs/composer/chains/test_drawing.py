"""A chain is drawn whole in My Jobs and in Active Jobs, however long it is."""

from itertools import pairwise

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs.active.entries import dependencies, from_records
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.users import identities
from jobs.composer.models import Job, Prerequisite
from scheduler.model.dependencies import After, Dependency
from scheduler.model.records import JobRecord
from scheduler.model.states import State
from tests.support.portals.in_process import page_of


def read_with_few_queries(jobdeck, address):
    with CaptureQueriesContext(connection) as queries:
        text = jobdeck.read(address)
    assert len(queries) < 50
    return text


def test_chain_of_a_thousand_drafts(jobdeck):
    jobs = Job.objects.bulk_create(
        Job(owner=jobdeck.user, name=f"<b>step{n}", cluster="local", directory="/x", script="a")
        for n in range(1001)
    )
    Prerequisite.objects.bulk_create(
        Prerequisite(job=later, earlier_job=earlier, after="end")
        for earlier, later in pairwise(jobs[:1000])
    )
    page = read_with_few_queries(jobdeck, page_of(jobs[500], box=f"job-{jobs[999].pk}"))
    assert "<b>step0 … <b>step166 167 jobs in a row" in page
    assert "1–25 of 165" in page

    chain = jobdeck.call("GET", f"jobs/{jobs[0].pk}/chain?q=step999")
    assert [each["key"] for each in chain["items"]] == [f"job-{jobs[999].pk}"]
    assert (chain["counts"], len(chain["links"])) == ({"draft": 1000}, 999)
    assert chain["links"][0]["after"] == "end"
    assert jobdeck.call("GET", f"jobs/{jobs[1000].pk}/chain")["count"] == 0


def test_thousand_jobs_from_a_shell_that_wait_for_one(jobdeck):
    jobdeck.poll()
    user = identities.of(jobdeck.user, registry.find("local")).name

    def entry(number, state, *earlier):
        record = JobRecord(
            id=str(number),
            submission_id=str(number),
            name=f"fit{number}" if earlier else "prepare",
            user=user,
            state=state,
            dependencies=tuple(Dependency(After.SUCCESS, each) for each in earlier),
        )
        return from_records.as_entry("local", record.id, record, timezone.now())

    rows = [entry(n, State.FAILED if n == 700 else State.QUEUED, "1") for n in range(2, 1001)]
    dependencies.store(QueueEntry.objects.bulk_create([entry(1, State.COMPLETED), *rows]))
    page = read_with_few_queries(jobdeck, "/active/local/5/")
    assert "fit* 999 jobs 998 queued, 1 failed." in page
    assert "fit700 Failed 700" in page
