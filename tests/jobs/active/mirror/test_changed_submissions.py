"""Polls of Slurm's listing, of which only the rows that are new to a process are parsed."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.active.mirror import changed_submissions, updating
from jobs.active.models import EntryCount, QueueEntry
from jobs.clusters.config import registry
from jobs.clusters.polls import poller_access
from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.adapters.slurm.listing import squeue
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from tests.scheduler.adapters.slurm.test_transcripts import table

pytestmark = pytest.mark.also_on_postgresql


def row(job_id, state="RUNNING", **columns):
    usual = {"UserName": "ada", "SubmitTime": "1790000000", "StartTime": "1790000001"}
    return {"JobArrayID": str(job_id), "State": state, "NodeList": "node01", **usual, **columns}


class Slurm:
    """Answers every squeue with the same rows. Its accounting is down."""

    def __init__(self):
        self.rows, self.parsed = [], set()

    def poll(self, *rows):
        self.rows, self.parsed = rows, set()
        return updating.update(registry.find("oakley"), SlurmAdapter(self._run, Installation()))

    def _run(self, command):
        if "squeue" not in command.argv or any(each.startswith("--jobs") for each in command.argv):
            raise Unreachable("There was no answer.")
        return Reply(0, table(*self.rows)(command).encode())


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    jobdeck.configure('[clusters.oakley]\nscheduler = "slurm"\n')
    slurm, read_job = Slurm(), squeue.read_job
    monkeypatch.setattr(squeue, "read_job", lambda row: slurm.parsed.add(row[0]) or read_job(row))
    monkeypatch.setattr(changed_submissions, "_last_read", {})
    monkeypatch.setattr(poller_access, "_is_stale", lambda cluster: False)
    return slurm


def states():
    return dict(QueueEntry.with_batches.values_list("scheduler_id", "state"))


def test_only_changed_submissions_are_parsed(oakley):
    rows = [row(1), row(2, "PENDING"), row("3_1"), row("3_2"), row(4)]
    oakley.poll(*rows)
    assert oakley.poll(*rows).changed_ids == set()

    ticking = [row(1, TimeUsed="0:10"), row(2, "PENDING", StartTime="1790009999")]
    result = oakley.poll(*ticking, row("3_1"), row("3_2", "SUSPENDED"), row(4), row(5))

    assert (result.changed_ids, oakley.parsed) == ({"3", "5"}, {"3_1", "3_2", "5"})
    assert (states()["3_2"], states()["5"]) == ("suspended", "running")


def test_row_that_returns_after_another_workers_poll_is_stored_again(oakley, monkeypatch):
    for _ in range(2):
        oakley.poll(row(1))
    with monkeypatch.context() as other_worker:
        other_worker.setattr(changed_submissions, "_last_read", {})
        oakley.poll(row(1, "SUSPENDED"))
    assert states() == {"1": "suspended"}

    oakley.poll(row(1))

    assert states() == {"1": "running"}


def test_change_that_a_failed_poll_has_read_is_stored_by_the_next(oakley, monkeypatch):
    monkeypatch.setattr(changed_submissions, "NEW_SUBMISSIONS_AT_ONCE", 1)
    oakley.poll(row(1), row(2))
    with pytest.raises(Unreachable):  # Job 2 has to be looked up.
        oakley.poll(row(3), row(4), row(1, "SUSPENDED"))
    assert states() == {"1": "running", "2": "running"}

    oakley.poll(row(3), row(4), row(1, "SUSPENDED"), row(2))

    assert states() == {"1": "suspended", "2": "running", "3": "running", "4": "running"}


def test_new_queue_is_stored_in_parts_that_keep_arrays_whole(oakley, monkeypatch):
    monkeypatch.setattr(changed_submissions, "NEW_SUBMISSIONS_AT_ONCE", 2)
    rows = [row("1_1"), row(2), row(3), row("odd"), row("4_1"), row("1_[2-3]", "PENDING")]

    result = oakley.poll(*rows, row("4_2"))

    assert (result.changed_ids, result.unreadable) == ({"1", "2", "3", "4"}, 1)
    batches = QueueEntry.with_batches.filter(is_batch=True)
    assert dict(batches.values_list("scheduler_id", "task_counts")) == {
        "1": {"running": 1, "queued": 2},
        "4": {"running": 2},
    }
    assert sum(EntryCount.objects.values_list("entries", flat=True)) == 8
    for _ in range(2):
        assert oakley.poll(*rows, row("4_2"))[:2] == (set(), 1)


def test_many_changed_arrays_take_no_more_queries_than_a_few(oakley):
    def queries(arrays):
        oakley.poll(*(row(f"{each}_{task}") for each in range(1, 41) for task in (1, 2)))
        changed = [row(f"{each}_1", "SUSPENDED" if each <= arrays else "RUNNING") for each in ids]
        with CaptureQueriesContext(connection) as captured:
            result = oakley.poll(*changed, *(row(f"{each}_2") for each in ids))
        assert len(result.changed_ids) == arrays
        return len(captured)

    ids = range(1, 41)
    assert queries(40) == queries(2)
    counts = QueueEntry.with_batches.filter(is_batch=True).values_list("task_counts", flat=True)
    assert list(counts).count({"running": 1, "suspended": 1}) == 2
