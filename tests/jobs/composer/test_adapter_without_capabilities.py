"""The portal on the manual's example adapter, which has the required core and nothing else."""

import pytest

from jobs.clusters.models import ClusterStatus
from scheduler.adapters import ADAPTERS
from tests.support.portals.in_process import page_of

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def toy(miniq, jobdeck):
    assert ADAPTERS["miniq"].capabilities == ()
    jobdeck.configure(miniq.config("toy", "Toy"))


def test_job_is_submitted_and_ends_with_its_exit_code_and_output(jobdeck):
    job = jobdeck.run(jobdeck.new_job("echo made by miniq; exit 3", cluster="toy"))

    assert job.state == "failed"
    assert "exit code 3" in jobdeck.read(page_of(job)).lower()
    assert jobdeck.call("GET", "queue/toy/1/output")["text"] == "made by miniq\n"


def test_running_job_is_listed_and_can_be_stopped(jobdeck):
    job = jobdeck.wait_for_state(
        jobdeck.submit(jobdeck.new_job("sleep 600", cluster="toy")), "running"
    )

    (listed,) = jobdeck.call("GET", "queue")["items"]
    assert (listed["id"], listed["state"]) == ("1", "running")
    assert listed["name"] in jobdeck.read("/active/")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")


def test_cluster_has_no_nodes_or_queues_and_its_pages_work(jobdeck):
    job = jobdeck.new_job(cluster="toy")
    jobdeck.poll()

    status = ClusterStatus.objects.get(cluster="toy")
    assert (status.problem, status.queues) == ("", [])
    assert jobdeck.call("GET", "clusters/toy/nodes")["items"] == []
    assert jobdeck.call("GET", "clusters/toy/you")["interactive_command"] == ""
    for page in ("/clusters/", "/clusters/toy/", "/clusters/toy/you/", page_of(job, "options/")):
        assert "Toy" in jobdeck.read(page)
