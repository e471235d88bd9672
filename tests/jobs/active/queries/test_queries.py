"""Queries about one job are made by a worker, only for its owner, and not too often."""

import threading

from jobs.active.models import ClusterQuery
from jobs.active.queries import query_worker
from jobs.background.sending import Task
from jobs.background.task_queues import is_waiting
from portal.workers import tasks
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Details, ResourceUse
from tests.jobs.active.scripted import job
from tests.support.waiting import wait_for

ADDRESS = "/active/oakley/1/details/"


def answered(jobdeck, address=ADDRESS):
    jobdeck.read(address)
    jobdeck.work()
    return jobdeck.read(ADDRESS)


def test_page_does_not_wait_and_the_answer_fills_in(jobdeck, oakley):
    oakley.queue = [job(1, "queued")]
    oakley.details = Details(
        attributes=(("Cmd", "<script>caf\udce9\0"),),
        resources=(ResourceUse(name="Memory (MB)", used="12", requested="512"),),
    )
    jobdeck.poll()

    assert "asking…" in jobdeck.read(ADDRESS)
    assert oakley.heard("details") == []
    page = answered(jobdeck)
    assert "<script>caf" in page
    assert "Memory (MB) 12 512 –" in page
    assert "<script>caf" in jobdeck.read(f"{ADDRESS}?find=CMD+caf")
    assert "No attribute has that" in jobdeck.read(f"{ADDRESS}?find=tea")


def test_answer_is_kept_until_it_is_old_or_asked_for_again(jobdeck, oakley, later):
    oakley.queue = [job(1)]
    jobdeck.poll()

    def times_asked(address=ADDRESS):
        answered(jobdeck, address)
        jobdeck.work()
        return len(oakley.heard("details"))

    assert [times_asked(), times_asked(), times_asked(f"{ADDRESS}?again")] == [1, 1, 1]
    later(seconds=6)
    assert [times_asked(), times_asked(f"{ADDRESS}?again")] == [1, 2]
    later(seconds=61)
    assert times_asked() == 3


def test_failure_is_said_beside_the_earlier_answer(jobdeck, oakley, later):
    oakley.queue, oakley.details = [job(1)], Details(attributes=(("Cores", "4"),))
    jobdeck.poll()
    answered(jobdeck)
    oakley.fail("details", Unreachable("No answer."))
    later(minutes=2)
    assert "No answer. What follows is its earlier answer. All 1 attribute" in answered(jobdeck)


def test_only_a_few_of_one_users_queries_are_put_at_once(jobdeck, oakley, monkeypatch):
    oakley.queue = [job(number) for number in range(1, 10)]
    jobdeck.poll()
    for number in range(1, 10):
        jobdeck.read(f"/active/oakley/{number}/details/")
    keys = sorted(ClusterQuery.objects.values_list("pk", flat=True))
    may_end, begun = threading.Event(), []

    def answer(key, topics):
        begun.append(key)
        may_end.wait(60)

    monkeypatch.setattr(query_worker, "answer", answer)
    for key in keys:
        tasks.answer_query.apply((key,))
    wait_for(lambda: len(begun) >= 4)
    waiting = [key for key in keys if is_waiting((Task.ANSWER_QUERY, (key,)))]
    may_end.set()

    assert waiting == keys[4:]
    wait_for(lambda: len(begun) == 9)


def test_lost_query_is_recovered_and_an_old_one_is_put_only_if_asked_again(jobdeck, oakley, later):
    oakley.queue = [job(1), job(2), job(3)]
    jobdeck.poll()
    for number, minutes in ((1, 0), (2, 5), (3, 1)):
        jobdeck.read(f"/active/oakley/{number}/details/")
        jobdeck.take_messages()
        later(minutes=minutes)

    tasks.recover()
    jobdeck.work()
    assert oakley.heard("details") == [["3"]]
    answered(jobdeck)
    assert oakley.heard("details") == [["3"], ["1"]]


def test_only_the_owner_may_ask(jobdeck, oakley):
    oakley.queue = [job(1, user="cy")]
    jobdeck.poll()
    assert jobdeck.browser.get(ADDRESS).status_code == 403
    assert "details/" not in jobdeck.browser.get("/active/oakley/1/").text
    assert not ClusterQuery.objects.exists()


def test_answers_are_forgotten(jobdeck, oakley, later):
    oakley.queue = [job(1)]
    jobdeck.poll()
    answered(jobdeck)
    query_worker.forget_old()
    assert ClusterQuery.objects.count() == 1
    later(hours=1)
    query_worker.forget_old()
    assert not ClusterQuery.objects.exists()
