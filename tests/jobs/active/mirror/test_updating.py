"""The mirror shows only states that a poll has seen, and an unreadable job hides no other."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from jobs.active.mirror import departures, updating
from jobs.active.models import QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from scheduler.model.errors import Unreachable
from scheduler.model.records import OTHER_EXIT_CODE
from scheduler.model.states import Cause
from tests.jobs.active.scripted import NOON, job, states

HISTORY = "history?scope=all"
NEXT_DAY = NOON + timedelta(days=1)


def entry(jobdeck, job_id):
    return jobdeck.call("GET", f"queue/oakley/{job_id}")


def all_entries():
    return list(QueueEntry.objects.order_by("key").values())


def test_job_keeps_its_key_from_waiting_to_its_end(jobdeck, oakley):
    seen = []
    for state in ("held", "queued", "running", "suspended", "completed"):
        oakley.queue = [job(1, state)]
        jobdeck.poll()
        seen.append((entry(jobdeck, 1)["key"], entry(jobdeck, 1)["state"]))

    key = seen[0][0]
    assert seen == [(key, each) for each in ("held", "queued", "running", "suspended", "completed")]
    assert (states(jobdeck), states(jobdeck, HISTORY)) == ({}, {"1": "completed"})


def test_only_what_changed_is_written(jobdeck, oakley):
    oakley.queue = [job(number) for number in range(1, 1200)]
    jobdeck.poll()
    before = all_entries()

    with CaptureQueriesContext(connection) as queries:
        jobdeck.poll()
    oakley.queue[700] = job(701, "suspended")
    jobdeck.poll()

    about_entries = [each["sql"] for each in queries if "active_queueentry" in each["sql"]]
    assert {sql.split()[0] for sql in about_entries} - {"DECLARE"} == {"SELECT"}
    changed = [new for old, new in zip(before, all_entries(), strict=True) if old != new]
    assert [each["scheduler_id"] for each in changed] == ["701"]
    assert oakley.heard("look up") == []


@pytest.mark.parametrize("request_that_fails", ["list", "look up"])
def test_failed_poll_changes_no_job(jobdeck, oakley, request_that_fails):
    oakley.queue = [job(1), job(2, "queued")]
    jobdeck.poll()
    before = all_entries()
    oakley.queue = [job(2), job(3)]
    oakley.fail(request_that_fails, Unreachable("No answer."))

    for _ in range(5):
        jobdeck.poll()

    assert all_entries() == before


def test_job_that_a_listing_leaves_out_is_looked_up(jobdeck, oakley):
    oakley.queue = [job(1), job(2), job(3), job(4)]
    jobdeck.poll()
    oakley.queue = [job(4)]
    oakley.accounting = [job(1), job(2, "failed", exit_code=3)]

    jobdeck.poll()

    assert oakley.heard("look up") == [["1", "2", "3"]]
    assert states(jobdeck) == {"1": "running", "4": "running"}
    assert states(jobdeck, HISTORY) == {"2": "failed", "3": "ended"}
    assert [entry(jobdeck, each)["exit_code"] for each in (2, 3)] == [3, None]


def test_late_accounting_refines_ended(jobdeck, oakley, later):
    oakley.queue = [job(1)]
    jobdeck.poll()
    oakley.queue = []
    jobdeck.poll()
    ended = entry(jobdeck, 1)
    oakley.accounting = [job(1, "failed", exit_code=3)]

    later(minutes=1)
    jobdeck.poll()
    later(days=1)
    jobdeck.poll()

    assert ended["state"] == "ended"
    assert entry(jobdeck, 1) == ended | {"state": "failed", "exit_code": 3}
    assert len(oakley.heard("look up")) == 2


def test_accounting_is_asked_ever_less_often_and_then_left_alone(jobdeck, oakley, later):
    oakley.queue = [job(1)]
    jobdeck.poll()
    oakley.queue = []

    for _ in range(30):
        jobdeck.poll()
        later(seconds=10)
    in_five_minutes = len(oakley.heard("look up"))
    later(days=8)
    jobdeck.poll()
    later(days=80)
    jobdeck.poll()

    assert in_five_minutes == 5
    assert len(oakley.heard("look up")) == 6


def test_accounting_of_an_earlier_job_with_the_id_is_not_believed(jobdeck, oakley):
    oakley.queue = [job(1, submitted_at=NEXT_DAY)]
    jobdeck.poll()
    oakley.queue, oakley.accounting = [], [job(1, "completed")]

    jobdeck.poll()

    assert states(jobdeck, HISTORY) == {"1": "ended"}


@pytest.mark.parametrize("state", ["running", "failed"])
def test_requeued_job_is_one_job(jobdeck, oakley, state):
    oakley.queue = [job(1, state)]
    jobdeck.poll()
    oakley.queue = [job(1, "queued", restarts=1, submitted_at=NEXT_DAY)]

    jobdeck.poll()

    assert [(each["state"], each["restarts"]) for each in all_entries()] == [("queued", 1)]


@pytest.mark.parametrize(
    ("first", "second", "first_becomes"),
    [
        (job(1, "completed"), job(1, submitted_at=NEXT_DAY), "completed"),
        (job(1, "completed"), job(1, "failed", submitted_at=NEXT_DAY), "completed"),
        (job(1), job(1, user="cy"), "ended"),
        (job(1, "completed"), job("1_0", submitted_at=NEXT_DAY), "completed"),
    ],
)
def test_reused_id_is_another_job(jobdeck, oakley, first, second, first_becomes):
    oakley.queue = [first]
    jobdeck.poll()
    first_key = entry(jobdeck, 1)["key"]
    oakley.queue = [second]

    jobdeck.poll()
    jobdeck.poll()

    assert [each["state"] for each in all_entries()] == [first_becomes, second.state]
    assert entry(jobdeck, 1)["key"] != first_key
    earlier = jobdeck.browser.get(f"/active/oakley/1/?key={first_key}")
    assert earlier.context["entry"].key == first_key


def test_same_id_on_two_clusters_is_two_jobs(jobdeck, oakley, ruby):
    oakley.queue, ruby.queue = [job(1)], [job(1, "held")]

    jobdeck.poll()

    assert entry(jobdeck, 1)["state"] == "running"
    assert jobdeck.call("GET", "queue/ruby/1")["state"] == "held"


def test_waiting_range_shrinks_and_leaves_no_entry_behind(jobdeck, oakley):
    oakley.queue = [job("7_[0-2]", "queued", task_count=3)]
    jobdeck.poll()
    key = entry(jobdeck, "7_[0-2]")["key"]
    oakley.queue = [job("7_0"), job("7_[1-2]", "queued", task_count=2)]
    jobdeck.poll()
    assert entry(jobdeck, "7_[1-2]")["key"] == key

    oakley.queue = [job("7_0"), job("7_1"), job("7_2")]
    jobdeck.poll()

    assert [each["scheduler_id"] for each in all_entries()] == ["7_0", "7_1", "7_2"]


def test_range_given_up_as_ended_gives_way_to_its_tasks(jobdeck, oakley, later):
    oakley.queue = [job("7_[0-1]", "queued", task_count=2)]
    jobdeck.poll()
    oakley.queue = []
    jobdeck.poll()
    assert states(jobdeck, HISTORY) == {"7_[0-1]": "ended"}
    oakley.accounting = [job("7_0", "completed"), job("7_1", "failed")]

    later(minutes=1)
    jobdeck.poll()

    assert states(jobdeck, HISTORY) == {"7_0": "completed", "7_1": "failed"}


def test_unreadable_entries_are_skipped_counted_and_logged_once(jobdeck, oakley, caplog):
    oakley.queue = [job(1)]
    oakley.unreadable = {str(number): f"{number}|garbled" for number in range(2, 1502)}

    for _ in range(3):
        jobdeck.poll()

    assert states(jobdeck) == {"1": "running"}
    assert caplog.text.count("garbled") == 1500
    assert "listed 1,500" in jobdeck.browser.get("/active/").text


def test_unreadable_entry_freezes_its_own_job_and_no_other(jobdeck, oakley):
    oakley.queue = [job(1), job(77)]
    jobdeck.poll()
    oakley.queue, oakley.unreadable = [job(1)], {"77": "77|garbled"}
    jobdeck.poll()
    assert states(jobdeck) == {"1": "running", "77": "running"}

    oakley.queue, oakley.unreadable = [job(77)], {"78": "78|cpu=1|garbled"}
    jobdeck.poll()

    assert (states(jobdeck), states(jobdeck, HISTORY)) == ({"77": "running"}, {"1": "ended"})


@pytest.mark.parametrize(
    "odd",
    [
        job(2, name="a\0b", user="c\0", nodes="n\0"),
        job(2, name="caf\udce9", directory="/caf\udce9"),
        job(2, memory_bytes=10**30, time_limit_seconds=10**30, exit_code=2**32 - 1),
        job("9" * 40),
        job(f"2_[{','.join(str(number * number) for number in range(3000))}]", "cancelled"),
    ],
    ids=["NUL", "stray bytes", "huge numbers", "huge id", "long id"],
)
def test_value_that_no_database_takes_hides_no_job(jobdeck, oakley, odd):
    oakley.queue = [job(1), odd]

    jobdeck.poll()
    jobdeck.poll()

    assert [*states(jobdeck) | states(jobdeck, HISTORY)].count(odd.id) == 1
    assert entry(jobdeck, odd.id)["state"] == odd.state
    assert QueueEntry.objects.count() == 2
    for each in QueueEntry.objects.all():
        assert len(each.get_absolute_url()) < 1000
        assert jobdeck.browser.get(each.get_absolute_url()).context["entry"] == each


def test_poll_that_dies_while_writing_leaves_no_job_running_for_ever(jobdeck, oakley, monkeypatch):
    oakley.queue = [job(1), job(2)]
    jobdeck.poll()
    oakley.queue = [job(1, user="cy")]
    with monkeypatch.context() as patch:
        patch.setattr(departures, "handle_missing", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            jobdeck.poll()

    jobdeck.poll()

    assert [each["user"] for each in jobdeck.call("GET", "queue?scope=all")["items"]] == ["cy"]


def test_worker_that_stalled_past_its_lease_lists_no_job_twice(jobdeck, oakley, monkeypatch):
    cluster = registry.find("oakley")
    adapter = connections.for_polling(cluster).adapter
    oakley.queue = [job(1)]
    store = updating._store

    def overtaken(*arguments):
        monkeypatch.setattr(updating, "_store", store)
        updating.update(cluster, adapter)
        store(*arguments)

    monkeypatch.setattr(updating, "_store", overtaken)
    with pytest.raises(IntegrityError):
        updating.update(cluster, adapter)

    assert QueueEntry.objects.count() == 1


def test_true_exit_code_outlasts_accountings_doubtful_one(jobdeck, oakley):
    def failed(task, code, **facts):
        return job(task, "failed", cause=Cause.EXIT_CODE, exit_code=code, **facts)

    oakley.queue = [failed("7_1", 137), job("7_2")]
    jobdeck.poll()
    oakley.queue = []
    oakley.accounting = [
        failed(task, 9, facts=((OTHER_EXIT_CODE, "137"),)) for task in ("7_1", "7_2")
    ]
    jobdeck.poll()

    tasks = [jobdeck.call("GET", f"queue/oakley/{task}") for task in ("7_1", "7_2")]
    assert [(each["exit_code"], each["facts"]) for each in tasks] == [
        (137, {}),
        (9, {OTHER_EXIT_CODE: "137"}),
    ]
