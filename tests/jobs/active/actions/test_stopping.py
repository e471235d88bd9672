"""Stopping a job from Active Jobs."""

from datetime import timedelta
from urllib.parse import quote

import pytest
from django.test import Client

from jobs.active.models import Action, QueueEntry
from portal.workers import tasks
from scheduler.model.errors import Refused, Unreachable
from tests.jobs.active.scripted import NOON, job, states

NEXT_DAY = NOON + timedelta(days=1)


@pytest.fixture(autouse=True)
def running(jobdeck, oakley):
    oakley.queue = [job(1), job(2, user="ben"), job(3, "completed")]
    jobdeck.poll()


def stop_url(job_id):
    return QueueEntry.objects.filter(scheduler_id=job_id).latest("key").control_url("stop")


def stopping(jobdeck):
    rows = jobdeck.htmx.get("/active/").context["rows"]
    return {row.entry.scheduler_id for row in rows if row.is_under_way}


def test_request_only_records_the_stop_and_the_scheduler_gives_the_state(jobdeck, oakley):
    assert "Stop job 1?" in jobdeck.htmx.get(stop_url("1")).text
    assert not Action.objects.exists()

    assert jobdeck.htmx.post(stop_url("1")).status_code == 204
    assert (oakley.heard("stop"), stopping(jobdeck)) == ([], {"1"})
    assert states(jobdeck, "queue") == {"1": "running"}

    jobdeck.work()
    assert oakley.heard("stop") == [["1"]]
    jobdeck.poll()
    assert jobdeck.call("GET", "queue/oakley/1")["state"] == "cancelled"


@pytest.mark.parametrize(("job_id", "status"), [("2", 403), ("3", 409)])
def test_only_own_live_jobs_can_be_stopped(jobdeck, job_id, status):
    assert jobdeck.htmx.get(stop_url(job_id)).status_code == status
    assert jobdeck.htmx.post(stop_url(job_id)).status_code == status
    assert jobdeck.request("POST", f"queue/oakley/{job_id}/stop").status_code == status
    assert not Action.objects.exists()


def test_same_name_on_another_cluster_is_not_the_user(jobdeck, ruby):
    jobdeck.user.identities.filter(cluster="ruby").update(name="alovelace")
    ruby.queue = [job(1)]
    jobdeck.poll()

    assert jobdeck.request("POST", "queue/ruby/1/stop").status_code == 403


def test_another_site_cannot_stop_a_job(jobdeck):
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(jobdeck.user)

    assert forged.post(stop_url("1")).status_code == 403
    assert forged.post("/api/v1/queue/oakley/1/stop").status_code == 401


@pytest.mark.parametrize("job_id", ["123_4", "123_[5-9%2]", "123+1", "9[3].head.example.org"])
def test_id_is_kept_whole(jobdeck, oakley, job_id):
    oakley.queue = [job(job_id)]
    jobdeck.poll()

    assert jobdeck.call("GET", f"queue/oakley/{quote(job_id)}")["id"] == job_id
    assert jobdeck.browser.get(f"/active/oakley/{quote(job_id)}/").status_code == 200
    assert jobdeck.request("POST", f"queue/oakley/{quote(job_id)}/stop").status_code == 202
    assert jobdeck.htmx.post(stop_url(job_id)).status_code == 204
    for carry_out in jobdeck.take_messages():
        carry_out()
    assert oakley.heard("stop") == [[job_id], [job_id]]


def test_arrays_id_stops_all_its_tasks(jobdeck, oakley):
    # Slurm lists the tasks that were cancelled while they waited under the array's own id.
    oakley.queue = [job("7_0"), job("7_1"), job(7, "cancelled"), job(1)]
    jobdeck.poll()

    jobdeck.call("POST", "queue/oakley/7/stop")

    assert stopping(jobdeck) == {"7"}
    assert "stopping…" in jobdeck.read("/active/oakley/7_1/")
    jobdeck.work()
    assert oakley.heard("stop") == [["7"]]


def test_address_of_a_range_means_its_tasks_though_some_have_started(jobdeck, oakley):
    oakley.queue = [job("7_[0-9]", "queued")]
    jobdeck.poll()
    address = stop_url("7_[0-9]")
    oakley.queue = [job("7_0"), job("7_[1-9]", "queued")]
    jobdeck.poll()

    jobdeck.htmx.post(address)
    jobdeck.work()

    assert oakley.heard("stop") == [["7_0", "7_[1-9]"]]


def test_stale_page_stops_no_other_job(jobdeck, oakley):
    address, key = stop_url("1"), jobdeck.call("GET", "queue/oakley/1")["key"]
    oakley.queue = [job(1, "completed")]
    jobdeck.poll()
    oakley.queue = [job(1, submitted_at=NEXT_DAY), job(4)]
    jobdeck.poll()

    assert jobdeck.htmx.post(address).status_code == 409
    assert jobdeck.request("POST", f"queue/oakley/1/stop?key={key}").status_code == 409
    QueueEntry.objects.filter(key=key).delete()
    assert jobdeck.htmx.post(address).status_code == 409
    assert jobdeck.htmx.post(stop_url("4").replace("/4/", "/1/")).status_code == 409
    assert not Action.objects.exists()


@pytest.mark.parametrize("job_id", ["7", "7_0"])
def test_id_that_went_to_another_job_before_delivery_is_left_alone(jobdeck, oakley, job_id):
    oakley.queue = [job(job_id)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/7/stop")
    [delayed] = jobdeck.take_messages()
    oakley.queue = [job(7, user="cy", submitted_at=NEXT_DAY)]
    jobdeck.poll()

    delayed()

    assert oakley.heard("stop") == []


def test_message_delivered_twice_stops_once(jobdeck, oakley):
    jobdeck.call("POST", "queue/oakley/1/stop")
    [stop] = jobdeck.take_messages()
    oakley.before["stop"] = stop  # once while the first is at work, and once after

    stop()
    stop()

    assert oakley.heard("stop") == [["1"]]


def test_lost_message_is_swept(jobdeck, oakley, later):
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.take_messages()

    later(seconds=10)
    tasks.recover()
    jobdeck.work()
    later(minutes=2)
    tasks.recover()

    assert oakley.heard("stop") == [["1"]]
    assert jobdeck.take_messages() == []


def test_stop_whose_worker_died_is_taken_over(jobdeck, oakley, later):
    oakley.fail("stop", SystemExit())
    jobdeck.call("POST", "queue/oakley/1/stop")
    with pytest.raises(SystemExit):
        jobdeck.work()
    oakley.before.clear()

    later(minutes=3)
    assert stopping(jobdeck) == {"1"}
    tasks.recover()
    jobdeck.poll()

    assert jobdeck.call("GET", "queue/oakley/1")["state"] == "cancelled"


def test_stop_that_is_long_overdue_is_dropped_and_the_user_is_told(jobdeck, oakley, later):
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.take_messages()

    later(minutes=20)
    tasks.recover()
    jobdeck.work()

    assert oakley.heard("stop") == []
    assert "Try again" in jobdeck.browser.get("/active/oakley/1/").text


@pytest.mark.parametrize("kind", [Refused, Unreachable])
def test_failure_shows_the_schedulers_words_however_long_it_took(jobdeck, oakley, later, kind):
    oakley.fail("stop", kind("<scancel>: no\0"))
    jobdeck.call("POST", "queue/oakley/1/stop")
    jobdeck.work()
    later(minutes=3)

    assert "&lt;scancel&gt;: no" in jobdeck.browser.get("/active/oakley/1/").text
    assert (stopping(jobdeck), states(jobdeck, "queue")) == (set(), {"1": "running"})

    oakley.before.clear()
    jobdeck.call("POST", "queue/oakley/1/stop")
    assert "scancel" not in jobdeck.browser.get("/active/oakley/1/").text
