"""Recovery removes what a dead process was making, and nothing else."""

import os
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from jobs.background.leases import Leases
from jobs.background.models import Lease
from jobs.clusters.connecting import unfinished_writes
from jobs.clusters.models import UnfinishedWrite
from jobs.composer.files import directories
from jobs.composer.jobs import creation
from jobs.composer.models import Job
from portal.workers import tasks
from scheduler.model.errors import Unreachable
from scheduler.transports.local_files import LocalFiles
from tests.support.waiting import wait_for

A_MINUTE = unfinished_writes.ROUNDS_UNTIL_ABANDONED


def recover(jobdeck, times):
    for _ in range(times):
        tasks.recover()
        jobdeck.work()


@pytest.fixture
def orphan(jobdeck, monkeypatch):
    """Return the directory of a job that was about to be stored when its process ended."""
    original = jobdeck.new_job()

    def end(*_, **__):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(Job, "save", end)
        with pytest.raises(SystemExit):
            creation.from_job(original)
    (made,) = (jobdeck.home / "jobdeck").glob("*-copy-*")
    return made


def test_finished_work_leaves_no_record(jobdeck):
    jobdeck.new_job("true")

    assert not UnfinishedWrite.objects.exists()


def test_directory_whose_job_was_never_stored_goes_after_a_minute(jobdeck, orphan):
    recover(jobdeck, A_MINUTE - 1)
    assert orphan.exists()

    recover(jobdeck, 1)

    assert list(orphan.parent.iterdir()) == [Path(Job.objects.get().directory)]
    assert not UnfinishedWrite.objects.exists()


@pytest.mark.parametrize("use", ["has results", "is run in place", "is another's"])
def test_directory_that_has_been_used_since_is_kept(jobdeck, orphan, use):
    if use == "has results":
        (orphan / "energy").touch()
        later = (orphan / directories.MARKER).stat().st_mtime + 1
        os.utime(orphan / "energy", (later, later))
    elif use == "is run in place":
        jobdeck.call("POST", "jobs", {"path": str(orphan), "in_place": True})
    else:
        (orphan / directories.MARKER).write_text("0" * 32)

    recover(jobdeck, A_MINUTE)

    assert (orphan / "job.sh").exists()
    assert not UnfinishedWrite.objects.exists()


def test_removal_is_tried_again_once_the_cluster_is_back(jobdeck, orphan, monkeypatch):
    def fail(*_):
        raise Unreachable("The connection was cut.")

    with monkeypatch.context() as patch:
        patch.setattr(LocalFiles, "remove", fail)
        recover(jobdeck, A_MINUTE)
    assert orphan.exists()

    recover(jobdeck, 2)

    assert not orphan.exists()


def test_slow_upload_outlasts_any_number_of_recoveries(jobdeck, monkeypatch):
    monkeypatch.setattr(unfinished_writes, "LEASES", Leases("write", timedelta(seconds=0.3)))
    job = jobdeck.new_job()

    def upload():
        for _ in range(3):
            yield b"part "
            Lease.objects.update(expires_at=timezone.now())  # as after an outage of the database
            recover(jobdeck, A_MINUTE // 2)
            wait_for(
                lambda: recover(jobdeck, 1) or UnfinishedWrite.objects.get().rounds_left == A_MINUTE
            )

    directories.folder_of(job).write("slow", upload())

    assert Path(job.directory, "slow").read_text() == "part part part "
