"""A change names only what it changes, and is made whole or not at all."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, get_ident

import pytest
from django.db import connection
from django.test import Client

from jobs.composer import selectors
from jobs.composer.files import directories
from jobs.composer.models import Job, Prerequisite
from tests.support.portals.personal import LOCAL_CONFIG

pytestmark = pytest.mark.also_on_postgresql

SCRATCH = '[clusters.scratch]\nscheduler = "local"\njobs_dir = "~/scratch"'


def patch_at_once(jobdeck, monkeypatch, *changes):
    """Send the changes so that each request reads its job first, and return their statuses."""
    together, get_job, has_read = Barrier(len(changes), timeout=60), selectors.get_job, set()

    def get_job_and_wait(user, job_id):
        job = get_job(user, job_id)
        if (thread := get_ident()) not in has_read:
            has_read.add(thread)
            together.wait()
        return job

    def send(change):
        job, body = change
        client = Client(**jobdeck.api.defaults)
        try:
            return client.patch(f"/api/v1/jobs/{job.pk}", body, "application/json").status_code
        finally:
            connection.close()

    with monkeypatch.context() as patched, ThreadPoolExecutor(len(changes)) as pool:
        patched.setattr(selectors, "get_job", get_job_and_wait)
        return list(pool.map(send, changes))


def test_changes_of_different_fields_at_once_are_all_kept(jobdeck, monkeypatch):
    job = jobdeck.new_job()
    bodies = [{"name": "New"}, {"options": {"cores": 2}}, {"options": {"array": "1-3"}}]

    statuses = patch_at_once(jobdeck, monkeypatch, *((job, body) for body in bodies))

    job.refresh_from_db()
    assert statuses == [200, 200, 200]
    assert (job.name, job.options.cores, job.options.array) == ("New", 2, "1-3")


def test_conditions_set_at_once_make_no_cycle(jobdeck, monkeypatch):
    first, second = jobdeck.new_job(), jobdeck.new_job()
    for _ in range(10):
        statuses = patch_at_once(
            jobdeck,
            monkeypatch,
            (first, {"starts_after": [{"job": second.pk}]}),
            (second, {"starts_after": [{"job": first.pk}]}),
        )

        assert sorted(statuses) == [200, 409]
        assert Prerequisite.objects.all().delete()[0] == 1


def test_refused_condition_leaves_all_else_unchanged(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job, earlier = jobdeck.new_job(cluster="local"), jobdeck.new_job(cluster="local")
    before = jobdeck.show(job)
    rest = {"name": "New", "options": {"cores": 2}, "notifies": True}

    for refused in (
        {"starts_after": [{"job": job.pk}]},
        {"starts_after": [{"job": earlier.pk}], "cluster": "scratch"},
    ):
        assert jobdeck.request("PATCH", f"jobs/{job.pk}", rest | refused).status_code == 409
        assert jobdeck.show(job) == before
    assert list((jobdeck.home / "scratch").glob("[!.]*")) == []


def test_change_during_the_copy_of_a_move_is_kept(jobdeck, monkeypatch):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job, plan = jobdeck.new_job(cluster="local"), directories.plan_copy_without_logs

    def rename_and_plan(moved):
        jobdeck.call("PATCH", f"jobs/{job.pk}", {"name": "New"})
        return plan(moved)

    monkeypatch.setattr(directories, "plan_copy_without_logs", rename_and_plan)
    moved = jobdeck.call("PATCH", f"jobs/{job.pk}", {"cluster": "scratch"})

    assert (moved["name"], moved["cluster"]) == ("New", "scratch")


def test_two_moves_at_once_leave_one_copy(jobdeck, monkeypatch):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job = jobdeck.new_job(cluster="local")

    statuses = patch_at_once(jobdeck, monkeypatch, *[(job, {"cluster": "scratch"})] * 2)

    assert sorted(statuses) == [200, 409]
    assert list((jobdeck.home / "scratch").glob("[!.]*")) == [Path(Job.objects.get().directory)]
