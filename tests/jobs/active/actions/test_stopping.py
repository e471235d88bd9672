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
def running(deck, oakley):
    oakley.queue = [job(1), job(2, user="ben"), job(3, "completed")]
    deck.poll()


def stop_url(job_id):
    return QueueEntry.objects.filter(scheduler_id=job_id).latest("key").control_url("stop")


def stopping(deck):
    rows = deck.htmx.get("/active/").context["rows"]
    return {row.entry.scheduler_id for row in rows if row.is_under_way}


def test_request_only_records_the_stop_and_the_scheduler_gives_the_state(deck, oakley):
    assert "Stop job 1?" in deck.htmx.get(stop_url("1")).text
    assert not Action.objects.exists()

    assert deck.htmx.post(stop_url("1")).status_code == 204
    assert (oakley.heard("stop"), stopping(deck)) == ([], {"1"})
    assert states(deck, "queue") == {"1": "running"}

    deck.work()
    assert oakley.heard("stop") == [["1"]]
    deck.poll()
    assert deck.call("GET", "queue/oakley/1")["state"] == "cancelled"


@pytest.mark.parametrize(("job_id", "status"), [("2", 403), ("3", 409)])
def test_only_own_live_jobs_can_be_stopped(deck, job_id, status):
    assert deck.htmx.get(stop_url(job_id)).status_code == status
    assert deck.htmx.post(stop_url(job_id)).status_code == status
    assert deck.request("POST", f"queue/oakley/{job_id}/stop").status_code == status
    assert not Action.objects.exists()


def test_same_name_on_another_cluster_is_not_the_user(deck, ruby):
    deck.user.identities.filter(cluster="ruby").update(name="alovelace")
    ruby.queue = [job(1)]
    deck.poll()

    assert deck.request("POST", "queue/ruby/1/stop").status_code == 403


def test_another_site_cannot_stop_a_job(deck):
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(deck.user)

    assert forged.post(stop_url("1")).status_code == 403
    assert forged.post("/api/v1/queue/oakley/1/stop").status_code == 401


@pytest.mark.parametrize("job_id", ["123_4", "123_[5-9%2]", "123+1", "9[3].head.example.org"])
def test_id_is_kept_whole(deck, oakley, job_id):
    oakley.queue = [job(job_id)]
    deck.poll()

    assert deck.call("GET", f"queue/oakley/{quote(job_id)}")["id"] == job_id
    assert deck.browser.get(f"/active/oakley/{quote(job_id)}/").status_code == 200
    assert deck.request("POST", f"queue/oakley/{quote(job_id)}/stop").status_code == 202
    assert deck.htmx.post(stop_url(job_id)).status_code == 204
    for carry_out in deck.take_messages():
        carry_out()
    assert oakley.heard("stop") == [[job_id], [job_id]]


def test_arrays_id_stops_all_its_tasks(deck, oakley):
    # Slurm lists the tasks that were cancelled while they waited under the array's own id.
    oakley.queue = [job("7_0"), job("7_1"), job(7, "cancelled"), job(1)]
    deck.poll()

    deck.call("POST", "queue/oakley/7/stop")

    assert stopping(deck) == {"7"}
    assert "stopping…" in deck.read("/active/oakley/7_1/")
    deck.work()
    assert oakley.heard("stop") == [["7"]]


def test_address_of_a_range_means_its_tasks_though_some_have_started(deck, oakley):
    oakley.queue = [job("7_[0-9]", "queued")]
    deck.poll()
    address = stop_url("7_[0-9]")
    oakley.queue = [job("7_0"), job("7_[1-9]", "queued")]
    deck.poll()

    deck.htmx.post(address)
    deck.work()

    assert oakley.heard("stop") == [["7_0", "7_[1-9]"]]


def test_stale_page_stops_no_other_job(deck, oakley):
    address, key = stop_url("1"), deck.call("GET", "queue/oakley/1")["key"]
    oakley.queue = [job(1, "completed")]
    deck.poll()
    oakley.queue = [job(1, submitted_at=NEXT_DAY), job(4)]
    deck.poll()

    assert deck.htmx.post(address).status_code == 409
    assert deck.request("POST", f"queue/oakley/1/stop?key={key}").status_code == 409
    QueueEntry.objects.filter(key=key).delete()
    assert deck.htmx.post(address).status_code == 409
    assert deck.htmx.post(stop_url("4").replace("/4/", "/1/")).status_code == 409
    assert not Action.objects.exists()


@pytest.mark.parametrize("job_id", ["7", "7_0"])
def test_id_that_went_to_another_job_before_delivery_is_left_alone(deck, oakley, job_id):
    oakley.queue = [job(job_id)]
    deck.poll()
    deck.call("POST", "queue/oakley/7/stop")
    [delayed] = deck.take_messages()
    oakley.queue = [job(7, user="cy", submitted_at=NEXT_DAY)]
    deck.poll()

    delayed()

    assert oakley.heard("stop") == []


def test_message_delivered_twice_stops_once(deck, oakley):
    deck.call("POST", "queue/oakley/1/stop")
    [stop] = deck.take_messages()
    oakley.before["stop"] = stop  # once while the first is at work, and once after

    stop()
    stop()

    assert oakley.heard("stop") == [["1"]]


def test_lost_message_is_swept(deck, oakley, later):
    deck.call("POST", "queue/oakley/1/stop")
    deck.take_messages()

    later(seconds=10)
    tasks.recover()
    deck.work()
    later(minutes=2)
    tasks.recover()

    assert oakley.heard("stop") == [["1"]]
    assert deck.take_messages() == []


def test_stop_whose_worker_died_is_taken_over(deck, oakley, later):
    oakley.fail("stop", SystemExit())
    deck.call("POST", "queue/oakley/1/stop")
    with pytest.raises(SystemExit):
        deck.work()
    oakley.before.clear()

    later(minutes=3)
    assert stopping(deck) == {"1"}
    tasks.recover()
    deck.poll()

    assert deck.call("GET", "queue/oakley/1")["state"] == "cancelled"


def test_stop_that_is_long_overdue_is_dropped_and_the_user_is_told(deck, oakley, later):
    deck.call("POST", "queue/oakley/1/stop")
    deck.take_messages()

    later(minutes=20)
    tasks.recover()
    deck.work()

    assert oakley.heard("stop") == []
    assert "Try again" in deck.browser.get("/active/oakley/1/").text


@pytest.mark.parametrize("kind", [Refused, Unreachable])
def test_failure_shows_the_schedulers_words_however_long_it_took(deck, oakley, later, kind):
    oakley.fail("stop", kind("<scancel>: no\0"))
    deck.call("POST", "queue/oakley/1/stop")
    deck.work()
    later(minutes=3)

    assert "&lt;scancel&gt;: no" in deck.browser.get("/active/oakley/1/").text
    assert (stopping(deck), states(deck, "queue")) == (set(), {"1": "running"})

    oakley.before.clear()
    deck.call("POST", "queue/oakley/1/stop")
    assert "scancel" not in deck.browser.get("/active/oakley/1/").text
