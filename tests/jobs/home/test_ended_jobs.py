"""The first page's list of the jobs that have ended since the last visit."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.composer.models import Job, Run
from jobs.home.overview import ended_jobs
from scheduler.model.errors import Unreachable
from scheduler.model.states import Cause
from tests.jobs.active.scripted import job
from tests.support.portals.in_process import words


def ended(job_id, state="completed", hours_ago=0, **facts):
    at = timezone.now() - timedelta(hours=hours_ago)
    times = {"started_at": at - timedelta(minutes=3), "ended_at": at}
    return job(job_id, state, **{"name": f"job-{job_id}", **times, **facts})


def listed(client, address="/"):
    page = client.get(address)
    assert page.status_code == 200
    return re.findall(r'<li id="ended-.*?title="(.*?)"', page.text, re.DOTALL)


def read_accounting(jobdeck):
    jobdeck.htmx.get("/home/quota/")
    jobdeck.poll()


@pytest.mark.also_on_postgresql
def test_says_how_own_jobs_ended_with_failures_first_and_an_array_as_one(jobdeck, oakley):
    oakley.queue = [
        ended(1, "failed", 3, cause=Cause.MEMORY, name="<b>mesh"),
        ended(2, hours_ago=1),
        *(ended(f"3_{task}", hours_ago=2, name="sweep") for task in range(3)),
        ended(4, user="ben"),
        ended(5, hours_ago=30),
        job(6),
    ]
    jobdeck.poll()

    assert listed(jobdeck.browser) == ["&lt;b&gt;mesh", "job-2", "sweep"]
    page = jobdeck.read("/")
    assert re.search(r"<b>mesh Failed: out of memory ran 3m[^O]* Oakley [^F]* Fix", page)
    assert "sweep Completed 3 completed" in page


@pytest.mark.also_on_postgresql
def test_list_lasts_for_the_visit_and_the_next_has_only_what_is_new(later, jobdeck, oakley):
    oakley.queue = [ended(1)]
    jobdeck.poll()
    assert listed(jobdeck.browser) == listed(jobdeck.browser) == ["job-1"]
    for _ in range(3):
        later(minutes=20)
        assert listed(jobdeck.htmx) == ["job-1"]
    assert listed(jobdeck.browser) == ["job-1"]
    later(hours=2)  # A tab that was hidden comes back.
    assert listed(jobdeck.htmx) == listed(jobdeck.browser) == ["job-1"]

    later(hours=1)
    oakley.queue += [ended(2)]
    jobdeck.poll()
    assert listed(jobdeck.browser) == listed(jobdeck.browser) == ["job-2"]
    later(hours=1)
    assert "None of your jobs has ended since" in jobdeck.read("/")


def test_clear_leaves_what_was_not_shown_yet(jobdeck, oakley):
    oakley.queue = [ended(1)]
    jobdeck.poll()
    assert listed(jobdeck.browser) == ["job-1"]
    oakley.queue += [ended(2)]
    jobdeck.poll()

    jobdeck.htmx.post("/home/ended/clear/")

    assert listed(jobdeck.htmx) == ["job-2"]


def test_ending_during_an_outage_is_shown_after_visits_that_came_later(later, jobdeck, oakley):
    oakley.queue = [job(1, name="job-1")]
    jobdeck.poll()
    read_accounting(jobdeck)
    jobdeck.read("/")
    oakley.fail("list", Unreachable("down"))
    oakley.queue = [ended(1, "failed")]
    for _ in range(3):
        later(days=2)
        jobdeck.poll()
        assert listed(jobdeck.browser) == []

    oakley.before.clear()
    later(hours=1)
    jobdeck.poll()

    assert listed(jobdeck.browser) == ["job-1"]


def test_job_that_only_accounting_knows_is_shown_once_it_is_read(later, jobdeck, oakley):
    jobdeck.poll()
    read_accounting(jobdeck)
    jobdeck.read("/")
    later(days=5)
    oakley.past = [ended(1, hours_ago=4 * 24)]
    jobdeck.poll()
    assert listed(jobdeck.browser) == []
    read_accounting(jobdeck)

    later(hours=1)
    assert listed(jobdeck.browser) == ["job-1"]
    later(hours=1)
    assert listed(jobdeck.browser) == []


def test_job_that_ran_again_is_shown_again(later, jobdeck, oakley):
    oakley.queue = [ended(1, "failed")]
    jobdeck.poll()
    jobdeck.read("/")
    later(hours=1)
    oakley.queue = [ended(1, "failed", restarts=1)]
    jobdeck.poll()

    assert listed(jobdeck.browser) == ["job-1"]


def test_long_list_links_to_the_rest(jobdeck, oakley, monkeypatch):
    oakley.queue = [ended(number, hours_ago=number / 10) for number in range(1, 61)]
    jobdeck.poll()

    assert len(listed(jobdeck.browser)) == 8
    assert "Show all 60" in jobdeck.read("/")
    assert listed(jobdeck.browser, "/home/ended/?page=2") == [f"job-{n}" for n in range(51, 61)]
    monkeypatch.setattr(ended_jobs, "MAX_ENDINGS", 55)
    assert "These are only the newest" in jobdeck.read("/home/ended/")


def test_job_of_my_jobs_is_listed_once_by_its_name_and_only_when_all_of_it_has_ended(jobdeck):
    made = jobdeck.new_job("exit 3", name="Müller's run")
    jobdeck.call("POST", f"jobs/{made.pk}/submit")
    assert "Müller's run Submitting" in jobdeck.read("/")
    jobdeck.wait_for_state(made, "failed")

    Run.objects.update(state="running")  # as until the poll has brought it up to date
    assert listed(jobdeck.browser) == []
    Run.objects.update(state="failed")
    Job.objects.update(tasks_state="running")  # as while its child jobs go on
    assert listed(jobdeck.browser) == []
    assert "Müller's run Running" in jobdeck.read("/")
    jobdeck.htmx.post("/home/ended/clear/")
    Job.objects.update(tasks_state="")

    page = jobdeck.browser.get("/")
    assert "Müller's run Failed: exit code 3" in words(page)
    assert f'href="/jobs/{made.pk}/" aria-label="Fix' in page.text
    assert len(listed(jobdeck.browser)) == 1
