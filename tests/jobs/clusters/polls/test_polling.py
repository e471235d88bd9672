"""How often a cluster is polled, and that it is never polled twice at once."""

import threading
import uuid
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from jobs.background.leases import Leases
from jobs.background.models import Lease
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import polling
from portal.workers import tasks
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import NodeRecord, NodeState
from tests.jobs.active import scripted
from tests.support.waiting import wait_for

pytestmark = pytest.mark.also_on_postgresql


@pytest.fixture
def schedulers(jobdeck, monkeypatch):
    return scripted.install(jobdeck, monkeypatch)


@pytest.fixture
def oakley(schedulers):
    return schedulers["oakley"]


@pytest.fixture
def later(monkeypatch):
    return scripted.movable_clock(monkeypatch)


def status():
    return ClusterStatus.objects.get(cluster="oakley")


def seconds_until_due(later, with_own_jobs=(), meanwhile=lambda: None):
    for step in range(500):
        meanwhile()
        if "oakley" in [each.id for each in polling.due(with_own_jobs)]:
            return step / 2
        later(seconds=0.5)
    return None


@contextmanager
def poll_under_way(oakley):
    answer, heard = threading.Event(), len(oakley.heard("list"))
    oakley.before["list"] = lambda: answer.wait(60)
    thread = threading.Thread(target=lambda: (tasks.poll("oakley"), connection.close()))
    thread.start()
    try:
        wait_for(lambda: len(oakley.heard("list")) > heard)
        yield
    finally:
        answer.set()
        thread.join()


def test_tick_polls_what_is_due_and_nothing_else(jobdeck, schedulers, later):
    for _ in range(3):
        tasks.tick()
        jobdeck.work()

    assert [len(each.heard("list")) for each in schedulers.values()] == [1, 1]


def test_cluster_that_nobody_needs_is_polled_slowly(jobdeck, oakley, later):
    jobdeck.poll()

    assert seconds_until_due(later) == polling.IDLE_SECONDS


def test_own_job_keeps_the_configured_pace(jobdeck, oakley, later):
    jobdeck.poll()

    assert seconds_until_due(later, with_own_jobs={"oakley"}) == 10


@pytest.mark.parametrize("address", ["/active/", "/history/", "/clusters/", "/api/v1/queue"])
def test_looking_keeps_the_configured_pace_however_many_look(jobdeck, oakley, later, address):
    visitor = jobdeck.api if "api" in address else jobdeck.browser
    jobdeck.poll()

    assert seconds_until_due(later, meanwhile=lambda: visitor.get(address)) == 10
    jobdeck.work()
    assert len(oakley.heard("list")) == 1

    later(minutes=1)
    jobdeck.poll()
    assert seconds_until_due(later) == polling.IDLE_SECONDS


def test_acting_polls_at_once_and_quickly_for_a_while(jobdeck, oakley, later):
    polling.poll_soon("oakley")
    jobdeck.work()

    assert len(oakley.heard("list")) == 1
    assert seconds_until_due(later) == 0.5
    later(seconds=10)
    jobdeck.poll()
    assert seconds_until_due(later) == polling.IDLE_SECONDS


def test_scheduler_that_stays_slow_rests_even_when_someone_acts(jobdeck, oakley, later):
    oakley.before["list"] = lambda: later(seconds=35)
    jobdeck.poll()
    assert seconds_until_due(later, with_own_jobs={"oakley"}) == 10
    jobdeck.poll()

    polling.poll_soon("oakley")

    assert jobdeck.take_messages() == []
    assert seconds_until_due(later, with_own_jobs={"oakley"}) == 140


def test_clock_set_back_neither_stops_nor_speeds_the_polls(jobdeck, oakley, later):
    polling.poll_soon("oakley")
    jobdeck.work()

    later(hours=-1)

    assert seconds_until_due(later) == 0
    jobdeck.poll()
    assert seconds_until_due(later) == polling.IDLE_SECONDS
    assert len(oakley.heard("nodes")) == 2


def test_never_two_polls_at_once_yet_other_clusters_go_on(jobdeck, schedulers, oakley):
    with poll_under_way(oakley):
        polling.poll_soon("oakley")
        tasks.tick()
        jobdeck.poll()

        assert len(oakley.heard("list")) == 1
        assert schedulers["ruby"].heard("list")

    jobdeck.poll()
    assert len(oakley.heard("list")) == 2


def test_waking_from_sleep_starts_no_second_poll(jobdeck, oakley, later):
    with poll_under_way(oakley):
        later(hours=8)
        oakley.before.clear()
        jobdeck.poll()

        assert len(oakley.heard("list")) == 1


def test_long_poll_keeps_its_lease(jobdeck, oakley, monkeypatch):
    monkeypatch.setattr(polling, "LEASES", Leases("poll", timedelta(seconds=0.3)))
    with poll_under_way(oakley):
        first = Lease.objects.get().expires_at

        assert wait_for(lambda: Lease.objects.get().expires_at > first + polling.LEASES.length)

    assert not Lease.objects.exists()


def test_lease_of_another_process_is_respected_until_it_expires(jobdeck, oakley, later):
    expires_at = timezone.now() + polling.LEASES.length
    Lease.objects.create(name="poll:oakley", holder=uuid.uuid4(), expires_at=expires_at)
    jobdeck.poll()
    assert oakley.heard("list") == []

    later(seconds=16)
    tasks.tick()
    jobdeck.work()

    assert len(oakley.heard("list")) == 1


@pytest.mark.parametrize("words", ["Socket timed out", "", "caf\udce9\0"])
def test_failure_is_recorded_logged_once_and_retried(jobdeck, oakley, later, caplog, words):
    jobdeck.poll()
    polled_at = status().polled_at
    oakley.fail("list", Unreachable(words))
    for _ in range(3):
        later(seconds=10)
        jobdeck.poll()

    assert (status().reachable, status().polled_at) == (False, polled_at)
    assert caplog.text.count("Oakley cannot be polled") == 1
    assert seconds_until_due(later, with_own_jobs={"oakley"}) == 10


def test_error_of_the_portals_own_is_shown_and_frees_the_lease(jobdeck, oakley):
    oakley.fail("list", KeyError("secret"))
    with pytest.raises(KeyError):
        jobdeck.poll()
    assert "error of its own" in status().problem

    oakley.before.clear()
    jobdeck.poll()

    assert status().reachable


def test_nodes_are_listed_less_often_and_kept_up_to_date(jobdeck, oakley, later):
    first, second = (NodeRecord(name=name, state=NodeState.IDLE, cpus=8) for name in ("n1", "n2"))
    oakley.nodes = [first, second]
    jobdeck.poll()
    oakley.nodes = [replace(second, state=NodeState.DOWN), replace(first, name="n3")]
    later(seconds=10)
    jobdeck.poll()
    assert len(oakley.heard("nodes")) == 1

    later(seconds=30)
    jobdeck.poll()

    nodes = jobdeck.call("GET", "clusters/oakley/nodes")["items"]
    assert [(each["name"], each["state"]) for each in nodes] == [("n2", "down"), ("n3", "idle")]


def test_site_that_hides_its_nodes_still_has_jobs_and_queues(jobdeck, oakley):
    oakley.queue = [scripted.job(1)]
    oakley.fail("nodes", Refused("Access denied"))

    jobdeck.poll()

    assert status().reachable
    assert scripted.states(jobdeck) == {"1": "running"}
    assert jobdeck.browser.get("/active/?cluster=oakley").context["queues"] == ("batch", "debug")
