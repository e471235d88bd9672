"""A project's core-hours and disk use."""

import os
from datetime import timedelta
from pathlib import Path

import pytest
from django.db.models import F
from django.utils import timezone

from jobs.active.models import QueueEntry
from jobs.composer.models import Job, Project, Run
from jobs.composer.projects import disk_use
from portal.workers import tasks
from scheduler.model.dags import DAG_ID, RUNS_A_DAG

HOUR = timedelta(hours=1)
MEBIBYTE = 2**20


@pytest.fixture
def project(jobdeck):
    return jobdeck.call("POST", "projects", {"name": "Benzene"})["id"]


def core_time(jobdeck, project):
    shown = jobdeck.call("GET", f"projects/{project}")
    return shown["core_hours"], shown["uncounted_runs"]


def measured(jobdeck, project):
    assert jobdeck.call("GET", f"projects/{project}")["measuring"]
    jobdeck.work()
    shown = jobdeck.call("GET", f"projects/{project}")
    assert not shown["measuring"]
    return shown


@pytest.mark.also_on_postgresql
def test_every_run_task_and_attempt_counts_also_after_history(jobdeck, project):
    job = jobdeck.run(jobdeck.new_job("true", project=project))
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"array": "1-2"}})
    jobdeck.run(job)
    assert core_time(jobdeck, project)[1] == 0
    long_ago = timezone.now() - timedelta(days=1000)
    times = {"started_at": long_ago, "ended_at": long_ago + 2 * HOUR}
    QueueEntry.with_batches.update(**times, cpus=4, is_listed=False)
    Run.objects.update(**times)
    assert core_time(jobdeck, project) == (3 * 8, 0)

    requeued = QueueEntry.objects.exclude(batch=None).first()
    QueueEntry.objects.filter(pk=requeued.pk).update(restarts=1, suspended_seconds=1800)
    assert core_time(jobdeck, project) == (22, 1)
    requeued.earlier_attempts.create(
        started_at=long_ago - 2 * HOUR, ended_at=long_ago - HOUR, suspended_seconds=0, cpus=3
    )
    assert core_time(jobdeck, project) == (25, 0)

    tasks.clean_up()
    assert not QueueEntry.with_batches.exists()
    assert core_time(jobdeck, project) == (25, 0)

    # This is how a run looks whose entries were dropped before sums were stored.
    Run.objects.filter(number=1).update(core_seconds=None)
    tasks.clean_up()
    assert core_time(jobdeck, project) == (17, 1)
    assert "17.00 1 run is not counted in full" in jobdeck.read("/jobs/projects/")


def test_running_job_counts_until_now_and_a_waiting_one_not_at_all(jobdeck, project):
    running = jobdeck.new_job("sleep 1000", project=project)
    jobdeck.wait_for_state(jobdeck.submit(running), "running")
    waiting = jobdeck.new_job(project=project)
    jobdeck.call("PATCH", f"jobs/{waiting.pk}", {"starts_after": [{"job": running.pk}]})
    jobdeck.wait_for_state(jobdeck.submit(waiting), "blocked")
    start = timezone.now() - 3 * HOUR
    QueueEntry.objects.filter(state="running").update(started_at=start, cpus=2)

    hours, uncounted = core_time(jobdeck, project)

    assert 6 <= hours <= 2 * (timezone.now() - start) / HOUR
    assert uncounted == 0
    assert jobdeck.call("GET", f"projects/{project}")["active_jobs"] == 2


def test_dag_counts_its_nodes_and_those_of_an_inner_dag(jobdeck, project):
    dag = jobdeck.run(jobdeck.new_job("true", project=project)).current_run.scheduler_id
    jobdeck.run(jobdeck.new_job("true", name="other"))
    start = timezone.now() - 3 * HOUR
    QueueEntry.objects.update(submitted_at=start, started_at=start, ended_at=start + HOUR)
    QueueEntry.objects.filter(scheduler_id=dag).update(facts=[RUNS_A_DAG])
    entry = QueueEntry.objects.get(name="other")
    for number, cpus, facts in (
        ("11", 2, [(DAG_ID, dag)]),
        ("12", 100, [(DAG_ID, dag), RUNS_A_DAG]),
        ("13", 4, [(DAG_ID, "12")]),
        ("14", 100, [(DAG_ID, "99")]),
    ):
        entry.key, entry.submission_id, entry.slot = None, number, number
        entry.cpus, entry.facts = cpus, facts
        entry.save()

    assert core_time(jobdeck, project) == (6, 1)


def test_shared_nested_and_linked_directories_count_once(jobdeck, project):
    outer = Path(jobdeck.new_job(project=project).directory)
    (outer / "in\nner").mkdir()
    (outer / "in\nner/data").write_bytes(os.urandom(MEBIBYTE))
    (jobdeck.home / "link").symlink_to(outer)
    for path in (outer, outer / "in\nner", jobdeck.home / "link", jobdeck.home / "gone"):
        Job.objects.create(owner=jobdeck.user, cluster="local", directory=path, project_id=project)

    first = measured(jobdeck, project)
    assert MEBIBYTE <= first["disk_bytes"] < 1.5 * MEBIBYTE
    assert first["disk_problem"] == ""

    (outer / "more").write_bytes(os.urandom(MEBIBYTE))
    jobdeck.call("POST", f"projects/{project}/measure")
    assert 2 * MEBIBYTE <= measured(jobdeck, project)["disk_bytes"] < 2.5 * MEBIBYTE

    Project.objects.update(disk_measured_at=F("disk_measured_at") - 2 * HOUR)
    assert measured(jobdeck, project)["disk_measured_at"] > first["disk_measured_at"]

    jobdeck.call("POST", "job-actions", {"action": "move", "filter": {}, "project": None})
    assert measured(jobdeck, project)["disk_bytes"] == 0


def test_lost_measurement_is_recovered_and_names_what_it_left_out(jobdeck, project):
    jobdeck.new_job(project=project)
    Job.objects.create(owner=jobdeck.user, cluster="removed", directory="/x", project_id=project)
    jobdeck.call("GET", f"projects/{project}")
    jobdeck.take_messages()
    Project.objects.update(disk_requested_at=timezone.now() - HOUR)

    disk_use.recover()

    assert "no cluster “removed”" in measured(jobdeck, project)["disk_problem"]
    assert "Disk use at least" in jobdeck.read(f"/jobs/projects/{project}/figures/")
