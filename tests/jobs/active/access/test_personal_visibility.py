"""A personal portal hides nothing, but must not take its user's view for the whole cluster."""

from jobs.clusters.models import ClusterStatus
from scheduler.adapters.capabilities import NothingPrivate
from scheduler.model.privacy import Private
from tests.jobs.active.scripted import job


def test_group_stays_when_the_other_users_groups_cannot_be_looked_up(jobdeck, oakley):
    oakley.queue = [job(number, user=f"remote{number}") for number in range(1, 13)]
    jobdeck.poll()
    assert ClusterStatus.objects.get(cluster="oakley").teams_due_at
    assert jobdeck.call("GET", "queue?scope=group")["count"] == 12


def test_no_place_is_given_in_a_queue_that_is_partly_hidden(jobdeck, oakley, monkeypatch):
    def why():
        jobdeck.poll()
        jobdeck.read("/active/oakley/1/why/")
        jobdeck.work()
        return jobdeck.read("/active/oakley/1/why/")

    oakley.queue = [job(1, "queued")]
    assert "Place in the queue" in why()
    monkeypatch.setattr(NothingPrivate, "private_data", lambda _: {Private.JOBS: "it is private"})
    ClusterStatus.objects.update(private_data_at=None)
    assert "Place in the queue" not in why()
