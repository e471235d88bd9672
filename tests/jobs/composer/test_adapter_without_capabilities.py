"""The portal on the manual's example adapter, which has the required core and nothing else."""

import pytest

from jobs.clusters.models import ClusterStatus
from scheduler.adapters import ADAPTERS
from tests.support.deck import page_of

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def toy(miniq, deck):
    assert ADAPTERS["miniq"].capabilities == ()
    deck.configure(miniq.config("toy", "Toy"))


def test_job_is_submitted_and_ends_with_its_exit_code_and_output(deck):
    job = deck.run(deck.new_job("echo made by miniq; exit 3", cluster="toy"))

    assert job.state == "failed"
    assert "exit code 3" in deck.read(page_of(job)).lower()
    assert deck.call("GET", "queue/toy/1/output")["text"] == "made by miniq\n"


def test_running_job_is_listed_and_can_be_stopped(deck):
    job = deck.wait_for_state(deck.submit(deck.new_job("sleep 600", cluster="toy")), "running")

    (listed,) = deck.call("GET", "queue")["items"]
    assert (listed["id"], listed["state"]) == ("1", "running")
    assert listed["name"] in deck.read("/active/")
    deck.call("POST", f"jobs/{job.pk}/stop")
    deck.wait_for_state(job, "cancelled")


def test_cluster_has_no_nodes_or_queues_and_its_pages_work(deck):
    job = deck.new_job(cluster="toy")
    deck.poll()

    status = ClusterStatus.objects.get(cluster="toy")
    assert (status.problem, status.queues) == ("", [])
    assert deck.call("GET", "clusters/toy/nodes")["items"] == []
    assert deck.call("GET", "clusters/toy/you")["interactive_command"] == ""
    for page in ("/clusters/", "/clusters/toy/", "/clusters/toy/you/", page_of(job, "options/")):
        assert "Toy" in deck.read(page)
