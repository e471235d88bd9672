"""An array, a batch or a job of several steps is one row, with counts that add up."""

from datetime import timedelta

import pytest

from jobs.active.mirror import batch_totals
from jobs.active.models import QueueEntry
from tests.jobs.active.scripted import NOON, ScriptedAdapter, job, states
from tests.support.adapters.capabilities import declare

pytestmark = pytest.mark.also_on_postgresql

ROWS = "queue?scope=all&fold=true"
PAST_ROWS = "history?scope=all&fold=true"
LATER = NOON + timedelta(hours=1)
NEXT_DAY = NOON + timedelta(days=1)


def waiting(job_id, count, state="queued", **facts):
    return job(job_id, state, task_count=count, **facts)


def done(job_id, state="completed", **facts):
    return job(job_id, state, **{"started_at": NOON, "ended_at": LATER, **facts})


def batch(jobdeck, job_id=7):
    return jobdeck.call("GET", f"queue/oakley/{job_id}")


def test_one_row_goes_from_waiting_to_done_under_one_key(jobdeck, oakley):
    oakley.queue = [waiting("7_[0-2]", 3), job("8.0", batch_size=1)]
    jobdeck.poll()
    key = batch(jobdeck)["key"]
    assert states(jobdeck, ROWS) == {"7": "queued", "8.0": "running"}

    oakley.queue = [done("7_0"), job("7_1", started_at=NOON), waiting("7_[2]", 1, "held")]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"completed": 1, "running": 1, "held": 1}
    assert "1 of 3 done, 1 running, 1 held" in jobdeck.read("/active/")
    assert "7" not in states(jobdeck, PAST_ROWS)

    oakley.queue = [done("7_0"), done("7_1", "failed", exit_code=3), done("7_2")]
    jobdeck.poll()
    assert "3 of 3 done, 1 failed" in jobdeck.read("/history/")
    assert (batch(jobdeck)["key"], batch(jobdeck)["state"], batch(jobdeck)["exit_code"]) == (
        key,
        "failed",
        3,
    )
    assert batch(jobdeck, "7_1")["batch"] == "7"


def test_filters_find_a_batch_by_any_of_its_tasks(jobdeck, oakley):
    tasks = [job("7_0", nodes="n1"), job("7_1", nodes="n[2-3]", site="Nebraska", queue="long")]
    oakley.queue = [*tasks, waiting("7_[2-9]", 8, "held"), job(8, "held")]
    jobdeck.poll()

    def found(query):
        return set(states(jobdeck, f"{ROWS}&{query}"))

    assert found("state=held") == {"7", "8"}
    assert found("state=running") == found("q=n3") == found("q=nebraska") == {"7"}
    assert found("queue=long") == {"7"}
    assert found("state=queued") == set()
    assert found("q=7_1") == {"7"}
    assert "All 2 Running 1 Queued 0 Blocked 0 Held 2" in jobdeck.read("/active/")


def test_its_page_lists_the_tasks_by_state(jobdeck, oakley):
    oakley.queue = [job("7_10"), job("7_9"), waiting("7_[11-12]", 2, "held", reason="No <input>")]
    jobdeck.poll()

    def listed(query=""):
        page = jobdeck.browser.get(f"/active/oakley/7/{query}").context["page"]
        return [task.scheduler_id for task in page]

    assert listed() == ["7_9", "7_10", "7_[11-12]"]
    assert listed("?state=held") == ["7_[11-12]"]
    assert "Held 2 tasks – – No <input>" in jobdeck.read("/active/oakley/7/")


def test_tasks_that_came_and_went_between_polls_are_looked_up_but_not_from_the_start(
    jobdeck, oakley, later
):
    oakley.queue = [waiting("7_[0-9]", 10)]
    jobdeck.poll()
    oakley.queue, oakley.accounting = [waiting("7_[2-9]", 8)], [done("7_0"), done("7_1", "failed")]
    jobdeck.poll()
    jobdeck.poll()

    assert batch(jobdeck)["task_counts"] == {"completed": 1, "failed": 1, "queued": 8}
    (since,) = oakley.since
    assert since > NEXT_DAY


def test_batch_first_seen_halfway_counts_its_earlier_tasks_as_ended(jobdeck, oakley):
    oakley.queue = [job("7.9", batch_size=10)]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"ended": 9, "running": 1}
    assert "no record of 9 tasks" in jobdeck.read("/active/oakley/7/")

    oakley.queue, oakley.accounting = [], [done(f"7.{n}", batch_size=10) for n in range(10)]
    jobdeck.poll()
    assert (batch(jobdeck)["state"], batch(jobdeck)["task_counts"]) == (
        "completed",
        {"completed": 10},
    )


def test_only_tasks_that_vanish_after_a_stop_count_as_cancelled(jobdeck, oakley):
    oakley.queue = [job("7_4", batch_size=10, started_at=NOON), waiting("7_[5-9]", 5)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/7/stop")
    jobdeck.work()
    oakley.queue, oakley.accounting = [], [done("7_4", "cancelled")]
    jobdeck.poll()

    assert oakley.heard("stop") == [["7"]]
    assert batch(jobdeck)["task_counts"] == {"ended": 4, "cancelled": 6}
    assert batch(jobdeck)["state"] == "cancelled"


def test_lone_task_joins_the_batch_that_comes_to_light(jobdeck, oakley):
    oakley.queue = [job("7_1")]
    jobdeck.poll()
    assert states(jobdeck, ROWS) == {"7_1": "running"}
    oakley.queue = [job("7_1"), job("7_2")]
    jobdeck.poll()
    assert states(jobdeck, ROWS) == {"7": "running"}
    assert batch(jobdeck)["task_counts"] == {"running": 2}


def test_reused_id_is_another_batch(jobdeck, oakley):
    oakley.queue = [done("7_0"), done("7_1")]
    jobdeck.poll()
    oakley.queue = [job("7_0", submitted_at=NEXT_DAY), waiting("7_[1-4]", 4, submitted_at=NEXT_DAY)]
    jobdeck.poll()

    batches = QueueEntry.with_batches.filter(is_batch=True).order_by("key")
    assert [each.task_counts for each in batches] == [{"completed": 2}, {"running": 1, "queued": 4}]


def test_unchanged_batch_is_not_written_again(jobdeck, oakley):
    oakley.queue = [done("7_0"), job("7_1"), waiting("7_[2-9]", 8)]
    jobdeck.poll()
    before = list(QueueEntry.with_batches.order_by("key").values())
    jobdeck.poll()
    assert list(QueueEntry.with_batches.order_by("key").values()) == before
    assert oakley.heard("look up") == []


@pytest.mark.parametrize(("accounting", "outcome"), [([done("7_1")], "completed"), ([], "ended")])
def test_batch_waits_for_late_accounting(jobdeck, oakley, later, monkeypatch, accounting, outcome):
    declare(monkeypatch, ScriptedAdapter, "timing", outcome_delay_seconds=20)
    oakley.queue = [waiting("7_[0-1]", 2)]
    jobdeck.poll()
    oakley.queue, oakley.accounting = [], [done("7_0")]
    jobdeck.poll()
    later(seconds=10)
    jobdeck.poll()
    assert batch(jobdeck)["state"] == "queued"

    oakley.accounting += accounting
    later(seconds=11)
    jobdeck.poll()
    assert (batch(jobdeck)["state"], batch(jobdeck)["task_count"]) == (outcome, 2)


def test_new_batch_does_not_look_finished_before_it_is_summed_up(jobdeck, oakley, monkeypatch):
    monkeypatch.setattr(batch_totals, "sum_up_stale", lambda *_: set())
    oakley.queue = [done("7_0"), job("7_1")]
    jobdeck.poll()
    assert batch(jobdeck)["state"] == "running"


def test_its_id_means_the_batch_though_a_remnant_has_the_same(jobdeck, oakley):
    oakley.queue = [job("7_0"), waiting("7_[1]", 1)]
    jobdeck.poll()
    oakley.queue = [done("7_0"), job("7", "cancelled")]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"completed": 1, "cancelled": 1}


def test_stop_of_a_range_explains_no_later_loss_and_hides_no_failure(jobdeck, oakley):
    oakley.queue = [waiting("7_[0-1]", 2, "held"), waiting("7_[2-4]", 3)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/7_[0-1]/stop")
    oakley.queue = [waiting("7_[2-4]", 3)]
    jobdeck.work()
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"cancelled": 2, "queued": 3}

    oakley.queue, oakley.accounting = [], [done("7_2", "failed")]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"cancelled": 2, "failed": 1, "ended": 2}
    assert batch(jobdeck)["state"] == "failed"


def test_late_accounting_puts_a_stopped_batch_right(jobdeck, oakley, later):
    for queued in (waiting("7_[0-5]", 6), waiting("7_[2-5]", 4)):
        oakley.queue = [queued]
        jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/7/stop")
    oakley.queue, oakley.accounting = [], [done("7_0"), done("7_1", "failed")]
    jobdeck.work()
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"completed": 1, "failed": 1, "cancelled": 4}

    oakley.accounting.append(done("7_2"))
    later(minutes=1)
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"completed": 2, "failed": 1, "cancelled": 3}
    assert batch(jobdeck)["state"] == "cancelled"


def test_tasks_that_left_unseen_are_asked_for_once_more_while_the_rest_run(
    jobdeck, oakley, later, monkeypatch
):
    declare(monkeypatch, ScriptedAdapter, "timing", outcome_delay_seconds=20)
    for queue in ([waiting("7_[0-2]", 3)], [job("7_2")]):
        oakley.queue = queue
        jobdeck.poll()
    oakley.accounting = [done("7_0", "failed")]
    for _ in range(3):
        later(seconds=21)
        jobdeck.poll()

    assert batch(jobdeck)["task_counts"] == {"failed": 1, "ended": 1, "running": 1}
    assert len(oakley.heard("look up")) == 2


def test_stop_meant_for_queued_tasks_spares_the_held_ones(jobdeck, oakley):
    oakley.queue = [waiting("7_[0]", 1), waiting("7_[1-2]", 2, "held")]
    jobdeck.poll()
    key = batch(jobdeck, "7_[0]")["key"]
    oakley.queue = [job("7_0"), waiting("7_[1-2]", 2, "held")]
    jobdeck.poll()

    assert jobdeck.request("POST", f"queue/oakley/7_[0]/stop?key={key}").status_code == 404
    assert batch(jobdeck)["task_counts"] == {"running": 1, "held": 2}


def test_cancelled_tasks_count_once_each_however_they_are_reported(jobdeck, oakley):
    oakley.queue = [job("7_0"), waiting("7_[1-5]", 5)]
    jobdeck.poll()
    oakley.queue = [job("7_0"), job("7_1"), job("7", "cancelled")]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"running": 2, "cancelled": 4}

    oakley.queue = []
    oakley.accounting = [done("7_0"), done("7_1"), waiting("7_[1-5]", 5, "cancelled")]
    jobdeck.poll()
    assert batch(jobdeck)["task_counts"] == {"completed": 2, "cancelled": 4}
