"""Jobs that OnDemand last saw in the queue of a cluster which the portal lacks."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from jobs.composer.models import Job, Run
from tests.jobs.active import scripted
from tests.jobs.active.scripted import NOON, job
from tests.jobs.composer.ondemand.job_composer import (
    JobComposer,
    jobs_by_name,
    notes_in,
    run_import,
)
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config


@pytest.fixture
def oakley(jobdeck, monkeypatch):
    return scripted.install(jobdeck, monkeypatch)["oakley"]


def places(jobdeck):
    return {name: (each["cluster"], each["state"]) for name, each in jobs_by_name(jobdeck).items()}


def test_job_keeps_its_last_state_and_cannot_be_submitted(jobdeck, oakley):
    composer = JobComposer(jobdeck.home)
    for number, status in enumerate([None, *"UQHRSCF"], 1):
        composer.add(f"was {status}", str(number), status, at=NOON, batch_host="glenn")
    oakley.queue = [job(5, submitted_at=None)]  # another job, which only has the same id

    report = run_import(jobdeck)
    jobdeck.poll()

    assert places(jobdeck) == {
        **dict.fromkeys(["was None", "was U", "was Q"], ("glenn", "queued")),
        "was H": ("glenn", "held"),
        "was R": ("glenn", "running"),
        "was S": ("glenn", "suspended"),
        **dict.fromkeys(["was C", "was F"], ("oakley", "ended")),
    }
    assert "may still be in the queue of glenn" in notes_in(report)["was R"]
    running = Job.objects.get(name="was R")
    assert jobdeck.request("POST", f"jobs/{running.pk}/submit").status_code in (404, 409)
    assert running.runs.count() == 1
    assert "Last seen by OnDemand on glenn" in jobdeck.read(page_of(running))
    assert "Left the queue" not in jobdeck.read(page_of(running, "runs/1/"))


def test_job_is_followed_at_once_on_the_same_cluster_under_another_id(jobdeck, oakley):
    JobComposer(jobdeck.home).add("runs", "1", "R", at=NOON, batch_host="glenn")
    oakley.queue = [job(1)]

    run_import(jobdeck)
    oakley.queue = [replace(oakley.queue[0], state=scripted.State.COMPLETED)]
    jobdeck.poll()

    assert places(jobdeck) == {"runs": ("oakley", "completed")}


def test_job_is_looked_for_where_it_was_submitted(jobdeck, oakley):
    composer = JobComposer(jobdeck.home)
    composer.add("moved", "1", "R", at=NOON, batch_host="glenn")
    composer.execute("UPDATE workflows SET batch_host = 'oakley'")

    run_import(jobdeck)

    assert places(jobdeck) == {"moved": ("glenn", "running")}


def test_job_that_was_cleared_moves_at_the_next_import(jobdeck, oakley):
    JobComposer(jobdeck.home).add("old", "1", "R", batch_host="glenn")
    run_import(jobdeck)
    assert run_import(jobdeck)["jobs_repaired"] == 0
    Run.objects.update(state="ended")

    assert "so it is now on Oakley" in notes_in(run_import(jobdeck))["old"]
    assert places(jobdeck) == {"old": ("oakley", "ended")}


def test_jobs_are_followed_once_their_slurm_cluster_is_added(jobdeck, slurm):
    composer, long_ago = JobComposer(jobdeck.home), datetime.now(UTC) - timedelta(days=30)
    directory = composer.directory("#SBATCH -o own.%j\necho it ran")
    held = slurm.sbatch("root", "--hold", f"--chdir={directory}", directory / "main_job.sh")
    composer.add("held", held, "Q", directory=directory)
    composer.add("same id, long ago", held, "R", at=long_ago)
    composer.add("forgotten", "987654", "R", job_attrs=json.dumps({"copy_environment": "1"}))
    run_import(jobdeck, "local")
    assert {cluster for cluster, _ in places(jobdeck).values()} == {"oakley"}

    jobdeck.configure(LOCAL_CONFIG + slurm_config(slurm))
    jobdeck.wait_for_state(Job.objects.get(name="held"), "held")
    slurm.run("root", "scontrol", "release", held)
    run = jobdeck.wait_for_state(Job.objects.get(name="held"), "completed").current_run

    assert [each.pattern for each in run.log_patterns] == [f"{directory}/own.{held}"]
    assert places(jobdeck) == {
        "held": ("oakley", "completed"),
        "same id, long ago": ("oakley", "ended"),
        "forgotten": ("oakley", "ended"),
    }
