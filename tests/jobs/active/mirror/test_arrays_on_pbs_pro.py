"""A portal in front of replies that were recorded from OpenPBS 23.06."""

import posixpath
from dataclasses import replace

import pytest
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from scheduler.model.commands import Reply
from scheduler.transports.local import LocalTransport
from tests.support.adapters.replay import Replay


class ReplayingTransport(LocalTransport):
    def __init__(self):
        super().__init__()
        self.replay = Replay("pbspro")

    def run(self, command):
        program = posixpath.basename(command.argv[0])
        if program == "pbs_rstat":
            return Reply(0)
        if program in ("qstat", "qdel", "pbsnodes"):
            return self.replay.run(replace(command, argv=(program, *command.argv[1:])))
        return super().run(command)


@pytest.fixture
def poll(jobdeck, monkeypatch):
    """Return a function that polls a server which is in these scenes, and gives the replay."""
    transport = ReplayingTransport()
    monkeypatch.setattr(connections, "this_machine", transport)
    jobdeck.configure('[clusters.pbs]\nscheduler = "pbspro"\n')
    jobdeck.user.identities.create(cluster="pbs", name="ada", checked_at=timezone.now())

    def poll(*scenes):
        transport.replay.play("inventory", *scenes)
        jobdeck.poll()
        return transport.replay

    return poll


def states():
    return list(QueueEntry.objects.order_by("task_number").values_list("state", flat=True))


def test_one_waiting_task_is_stopped_by_its_id(jobdeck, poll):
    replay = poll("tasks_waiting")
    assert jobdeck.request("POST", "queue/pbs/3712[4].head/stop").status_code == 404

    jobdeck.call("POST", "queue/pbs/3712[2].head/stop")
    jobdeck.work()
    assert [e.argv[1:] for e in replay.commands if e.argv[0] == "qdel"] == [("3712[2].head",)]

    poll("task_stopped")
    assert states() == ["running", "cancelled", "blocked"]


def test_finished_tasks_keep_their_outcomes_when_the_array_is_stopped(jobdeck, poll):
    poll("before_stop")
    assert states() == ["completed", "failed", "running", "blocked"]

    poll("empty", "after_stop")
    assert states() == ["completed", "failed", "cancelled", "cancelled"]


def test_nodes_that_are_bound_to_no_queue_have_free_cores(jobdeck, poll):
    poll("tasks_waiting")
    free = jobdeck.call("GET", "clusters/pbs/outlook")["free"]
    assert sum(each["cpus"] for each in free if each["queue"] == "workq") > 0
