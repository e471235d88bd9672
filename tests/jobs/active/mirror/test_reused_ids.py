"""A scheduler that has lost its state gives an active job's id to another job of the same user."""

from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.active.models import Action, QueueEntry
from jobs.composer.models import Job, Run
from scheduler.model.errors import Unreachable
from tests.jobs.active.scripted import NOON, ScriptedAdapter, job
from tests.jobs.composer.runs.test_many_runs import accepted_runs
from tests.support.adapters.capabilities import declare
from tests.support.portals.personal import slurm_config

SOON = NOON + timedelta(seconds=3)
NEXT_DAY = NOON + timedelta(days=1)
HELD = ("--hold", "--wrap=true")


def stored(job_id):
    """Return the state of each job or array that has had the id, the oldest first."""
    found = QueueEntry.with_batches.filter(submission_id=job_id, batch=None).order_by("key")
    return [each.task_counts or each.state for each in found]


def outcome():
    action = Action.objects.latest("pk")
    return action.status, action.problem


def assert_skipped():
    status, problem = outcome()
    assert status == "skipped"
    assert "given its id to another job" in problem


class TestOnSlurm:
    @pytest.fixture(autouse=True)
    def cluster(self, jobdeck, slurm):
        jobdeck.configure(slurm_config(slurm))
        slurm.cancel_all()

    def held_run(self, jobdeck):
        job = jobdeck.new_job("true")
        jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": ["--hold"]}})
        return self.without_polls(jobdeck, job, "submit")

    def without_polls(self, jobdeck, job, action):
        jobdeck.call("POST", f"jobs/{job.pk}/{action}")
        self.work_without_polls(jobdeck)
        return Job.objects.get(pk=job.pk)

    def work_without_polls(self, jobdeck):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("jobs.clusters.polls.polling.poll_soon", lambda *_: None)
            jobdeck.work()

    def in_queue(self, slurm):
        return slurm.run("root", "squeue", "--noheader", "--format=%F").split()

    def test_stop_spares_the_new_jobs_and_each_run_keeps_its_own(self, jobdeck, slurm):
        """The ids go to a run, an array and a job from a shell, and then to another run."""
        seen = self.held_run(jobdeck)
        array = slurm.sbatch("root", "--array=1-4", *HELD)
        jobdeck.poll()
        unseen = [self.held_run(jobdeck), self.held_run(jobdeck)]
        ids = [seen.current_run.scheduler_id, array, *(e.current_run.scheduler_id for e in unseen)]

        with slurm.state_lost(next_id=ids[0]):
            first = self.held_run(jobdeck)
            shell = [slurm.sbatch("root", *each, *HELD) for each in (["--array=3-8"], [])]
            last = self.held_run(jobdeck)
            assert [first.current_run.scheduler_id, *shell, last.current_run.scheduler_id] == ids

            for old in (seen, *unseen):
                self.without_polls(jobdeck, old, "stop")
                assert_skipped()
            jobdeck.call("POST", f"queue/oakley/{array}/release")
            self.work_without_polls(jobdeck)
            assert_skipped()
            assert sorted(self.in_queue(slurm)) == sorted(ids)

            for _ in range(2):
                jobdeck.poll()
                assert [jobdeck.show(each)["state"] for each in (seen, *unseen)] == ["ended"] * 3
                assert [jobdeck.show(each)["state"] for each in (first, last)] == ["held"] * 2
                assert stored(array) == [{"ended": 4}, {"held": 6}]
                assert [stored(each) for each in ids if each != array] == [["ended", "held"]] * 3

            jobdeck.call("POST", f"jobs/{first.pk}/stop")
            jobdeck.wait_for_state(first, "cancelled")
            assert jobdeck.show(seen)["state"] == "ended"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([job(1)], [job(1, submitted_at=SOON)], ["ended", "running"]),
        ([job(1)], [job(1, "completed", submitted_at=SOON)], ["ended", "completed"]),
        (
            [job(1, submitted_at=None, started_at=NOON)],
            [job(1, "queued", submitted_at=SOON)],
            ["ended", "queued"],
        ),
        (
            [job(1, directory="/a")],
            [job(1, submitted_at=SOON, restarts=1, name="other", directory="/b")],
            ["ended", "running"],
        ),
        (
            [job("1_1"), job("1_[2-5]", "queued", task_count=4)],
            [job("1_[7-8]", "queued", task_count=2, submitted_at=SOON)],
            [{"ended": 5}, {"queued": 2}],
        ),
        ([job("1_1"), job("1_2")], [job(1, submitted_at=SOON)], [{"ended": 2}, "running"]),
    ],
    ids=["plain", "over", "no submit time", "requeued", "array", "array then plain"],
)
def test_later_job_with_the_id_is_another_job(jobdeck, oakley, before, after, expected):
    oakley.queue = before
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/stop")
    oakley.queue = after

    jobdeck.poll()
    jobdeck.poll()

    assert oakley.heard("stop") == []
    assert_skipped()
    assert stored("1") == expected


@pytest.mark.parametrize(
    ("declared", "listings"),
    [
        ({}, [[job(1)], [job(1, restarts=1)], [job(1, "queued", restarts=1, submitted_at=SOON)]]),
        ({}, [[job(1, "queued")], [job(1, submitted_at=None)], [job(1, name="renamed")]]),
        ({}, [[job("1_1"), job("1_2")], [job("1_1", restarts=1, submitted_at=SOON), job("1_2")]]),
        ({"submit_time_error_seconds": 120}, [[job(1)], [job(1, submitted_at=SOON)]]),
        (
            {"tasks_share_submit_time": False},
            [[job("1_1"), job("1_2")], [job(f"1_{n}", submitted_at=NEXT_DAY) for n in (1, 2)]],
        ),
    ],
    ids=["requeue in two steps", "time missing", "task requeued", "coarse", "tasks' own times"],
)
def test_submit_time_that_moves_for_a_reason_leaves_one_job(
    jobdeck, oakley, monkeypatch, declared, listings
):
    declare(monkeypatch, ScriptedAdapter, "timing", **declared)
    for oakley.queue in listings[:-1]:
        jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/stop")
    oakley.queue = listings[-1]
    jobdeck.poll()

    assert oakley.heard("stop") == [["1"]]
    assert len(stored("1")) == 1


def test_run_that_was_given_up_does_not_follow_a_later_job_with_its_id(jobdeck, oakley, later):
    accepted_runs(jobdeck, ["41"])
    later(minutes=1)
    jobdeck.poll()
    assert Run.objects.get().state == "ended"
    later(seconds=10)
    oakley.queue = [job(41, submitted_at=timezone.now(), directory="/elsewhere")]

    jobdeck.poll()

    assert (Run.objects.get().state, stored("41")) == ("ended", ["ended", "running"])


def test_scheduler_is_asked_once_for_many_jobs(jobdeck, oakley):
    oakley.queue = [job(number) for number in range(1, 601)]
    jobdeck.poll()
    jobdeck.call("POST", "actions", {"action": "stop", "filter": {}})
    oakley.queue[7] = job(8, submitted_at=SOON)
    [stop] = jobdeck.take_messages()
    stop()

    ([*asked],), ([*stopped],) = oakley.heard("look up"), oakley.heard("stop")
    assert (len(asked), set(asked) - set(stopped)) == (600, {"8"})


@pytest.mark.parametrize("fault", ["unreachable", "unreadable", "gone"])
def test_nothing_is_sent_for_a_job_that_cannot_be_confirmed(jobdeck, oakley, fault):
    oakley.queue = [job(1, "queued")]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/1/hold")
    oakley.queue = []
    if fault == "unreachable":
        oakley.fail("look up", Unreachable("No answer."))
    if fault == "unreadable":
        oakley.unreadable = {"1": "1|garbled"}
    jobdeck.work()

    assert oakley.heard("hold") == []
    assert outcome()[0] == ("skipped" if fault == "gone" else "failed")


def test_order_for_a_range_whose_tasks_have_since_started_is_still_confirmed(jobdeck, oakley):
    oakley.queue = [job("7_[1-2]", "queued", task_count=2)]
    jobdeck.poll()
    jobdeck.call("POST", "queue/oakley/7_[1-2]/stop")
    [stop] = jobdeck.take_messages()
    oakley.queue = [job("7_1"), job("7_2")]
    jobdeck.poll()
    oakley.queue = [job("7_[1-2]", "queued", task_count=2, submitted_at=SOON)]

    stop()

    assert oakley.heard("stop") == []
    assert_skipped()


@pytest.mark.parametrize(
    ("new", "requeued", "becomes"),
    [
        (job(1, submitted_at=SOON), "1", "running"),
        (job("1_[2]", "queued", submitted_at=SOON), "1_2", {"running": 1}),
    ],
)
def test_requeue_of_the_later_job_does_not_revive_the_lost_array(
    jobdeck, oakley, new, requeued, becomes
):
    last = job(requeued, restarts=1, submitted_at=NEXT_DAY)
    for oakley.queue in ([job("1_1"), job("1_2")], [new], [last]):
        jobdeck.poll()
    assert stored("1") == [{"ended": 2}, becomes]


def test_page_of_the_lost_job_says_why_and_shows_nothing_of_the_later_one(jobdeck, oakley):
    for oakley.queue in ([job(1)], [job(1, submitted_at=SOON)]):
        jobdeck.poll()
    lost = QueueEntry.objects.get(state="ended")
    assert "Its id now belongs to another job" in jobdeck.read(lost.get_absolute_url())

    jobdeck.htmx.get(lost.details_url)
    jobdeck.work()

    assert oakley.heard("details") == []
    assert "The scheduler cannot be asked" in jobdeck.htmx.get(lost.details_url).text
