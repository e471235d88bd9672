"""History: filled in from accounting, counted, exported, and forgotten."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.active.history import retention
from jobs.active.models import Operation, QueueEntry
from portal.settings import environment
from portal.workers import tasks
from scheduler.model.errors import Unreachable
from tests.jobs.active.scripted import NOON, job, states

pytestmark = pytest.mark.also_on_postgresql


def ended(job_id, state="completed", *, days_ago=1, **facts):
    end = timezone.now().replace(microsecond=0) - timedelta(days=days_ago)
    times = {
        "submitted_at": end - timedelta(seconds=130),
        "started_at": end - timedelta(seconds=100),
    }
    return job(job_id, state, ended_at=end, cpus=2, **times | facts)


def caught_up(jobdeck):
    jobdeck.call("GET", "history")
    jobdeck.poll()
    return {each["id"]: each for each in jobdeck.call("GET", "history?fold=true")["items"]}


def table(jobdeck, address):
    text = b"".join(jobdeck.browser.get(address)).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_earlier_jobs_are_filled_in_once_with_wait_run_time_and_efficiency(jobdeck, oakley, later):
    oakley.queue = [ended(3, days_ago=0)]
    oakley.past = [
        ended(1, cpu_seconds=150),
        ended("2_1", cpu_seconds=200),
        ended("2_2", "failed", cpu_seconds=100),
        ended(3, days_ago=0, cpu_seconds=50),
    ]
    jobdeck.poll()
    assert "Reading your earlier jobs from the accounting of Oakley" in jobdeck.read("/history/")

    found = caught_up(jobdeck)
    assert [found["1"][name] for name in ("wait_seconds", "run_seconds")] == [30, 100]
    assert [found[each]["efficiency"] for each in "123"] == [0.75, 0.75, 0.25]
    assert found["2"]["task_counts"] == {"completed": 1, "failed": 1}
    assert "Reading your earlier jobs" not in jobdeck.read("/history/")
    for sort in ("efficiency", "-wait", "run-time"):
        assert "30s 1m 40s 25%" in jobdeck.read(f"/history/?sort={sort}")

    oakley.past.append(ended(4, days_ago=0))  # too short for any poll
    later(minutes=2)
    jobdeck.poll()
    assert sorted(caught_up(jobdeck)) == ["1", "2", "3", "4"]
    assert QueueEntry.with_batches.count() == 6
    (_, first), (_, second) = oakley.heard("past jobs")
    assert second - first > timedelta(days=89)


@pytest.mark.parametrize("listed", [["5_3"], ["5_3", "5_4"]])
def test_earlier_tasks_join_the_array_that_is_still_running(jobdeck, oakley, listed):
    oakley.past = [ended("5_1", "failed", submitted_at=NOON), ended("5_2", submitted_at=NOON)]
    oakley.queue = [job(each) for each in listed]
    jobdeck.poll()
    assert caught_up(jobdeck) == {}
    counts = jobdeck.call("GET", "queue/oakley/5")["task_counts"]
    assert counts == {"failed": 1, "completed": 1, "running": len(listed)}
    assert jobdeck.htmx.get("/active/").context["total"] == 1


def test_accounting_that_is_down_is_said_and_asked_again(jobdeck, oakley, later):
    oakley.past = [ended(1)]
    oakley.fail("past jobs", Unreachable("slurmdbd is down."))
    jobdeck.poll()
    assert caught_up(jobdeck) == {}
    assert "cannot be read from its accounting. slurmdbd is down." in jobdeck.read("/history/")
    oakley.before.clear()
    later(minutes=2)
    assert list(caught_up(jobdeck)) == ["1"]


def test_old_jobs_are_dropped_and_an_array_only_as_a_whole(jobdeck, oakley, settings, later):
    settings.HISTORY_DAYS = 10
    oakley.queue = [ended(1, days_ago=9), ended(2), job(3), ended("4_1", days_ago=9), job("4_2")]
    oakley.queue += [ended("5_1", days_ago=9), ended("5_2", days_ago=9)]
    jobdeck.poll()
    jobdeck.call("POST", "actions", {"action": "hold", "ids": "1"})
    oakley.queue = [job(3), job("4_2")]
    jobdeck.poll()

    later(days=2)
    tasks.clean_up()
    assert set(QueueEntry.with_batches.values_list("scheduler_id", flat=True)) == {
        *("2", "3", "4", "4_1", "4_2")
    }
    assert Operation.objects.exists()
    later(days=20)
    tasks.clean_up()
    assert states(jobdeck, "history") == {"4_1": "completed"}
    assert not Operation.objects.exists()


@pytest.mark.parametrize(
    ("route", "counts"),
    [
        ("queue/counts?by=user", [("ada", 2, 10), ("ben", 1, 1)]),
        ("queue/counts?by=state", [("queued", 2, 9), ("running", 2, 2)]),
        ("queue/counts?by=site", [("", 2, 9), ("Purdue", 2, 2)]),
        ("queue/counts?by=reason&state=queued", [("Priority", 2, 9)]),
        ("queue/counts?by=account&site=Purdue", [("chem", 2, 2)]),
        ("history/counts?by=reason", [("memory", 1, 1)]),
        ("history/counts?by=queue&reason=memory", [("debug", 1, 1)]),
    ],
)
def test_counts(jobdeck, oakley, route, counts):
    oakley.queue = [
        job(1, site="Purdue"),
        job(2, "queued", user="ben", reason="Priority"),
        job("3_1", site="Purdue"),
        job("3_[2-9]", "queued", task_count=8, reason="Priority"),
        job(4, "failed", cause="memory", queue="debug"),
    ]
    jobdeck.poll()
    found = jobdeck.call("GET", f"{route}&scope=all")["items"]
    assert [tuple(each.values()) for each in found] == counts
    page = route.replace("queue/counts", "/active/").replace("history/counts", "/history/")
    assert "{} {} {}".format(*counts[-1]).lower() in jobdeck.read(f"{page}&scope=all").lower()


def test_csv_has_every_match_and_no_formula(jobdeck, oakley):
    names = ["=1+1", " @SUM(A1)", "-rf", "+x", "a;=b", "\t=c", 'line\n"two", é', "a-b"]
    oakley.queue = [ended(number, name=name, user=name) for number, name in enumerate(names)]
    oakley.queue += [ended(number) for number in range(100, 160)] + [job(200)]
    jobdeck.poll()

    rows = table(jobdeck, "/history/export/?scope=all&sort=id")
    assert len(rows) == 68
    safe = ["'=1+1", "' @SUM(A1)", "'-rf", "'+x", "a;'=b", "'\t'=c", 'line\n"two", é', "a-b"]
    assert [row["name"] for row in rows[:8]] == safe
    assert (rows[0]["id"], rows[0]["run_seconds"], rows[0]["ended_at"][-1]) == ("0", "100", "Z")
    assert {row["user"] for row in table(jobdeck, "/history/export/?scope=all&by=user")} == {
        *safe,
        "ada",
    }
    assert [row["id"] for row in table(jobdeck, "/active/export/")] == ["200"]


def test_history_can_be_kept_for_ever(jobdeck, oakley, settings, monkeypatch):
    monkeypatch.setenv("JOBDECK_HISTORY_DAYS", "999999")
    settings.HISTORY_DAYS = environment.days("JOBDECK_HISTORY_DAYS", 400)
    oakley.queue = [job(1, "completed", ended_at=NOON - timedelta(days=9000))]
    jobdeck.poll()
    oakley.queue = []
    jobdeck.poll()
    retention.forget_old()
    assert jobdeck.call("GET", "history")["count"] == 1
