"""Delete never orphans a job, and removes only the directory that was made for it."""

import shutil
from pathlib import Path

import pytest

from jobs.active.models import QueueEntry
from jobs.composer.jobs import deletion
from jobs.composer.models import Job
from scheduler.adapters.local import LocalAdapter
from scheduler.model.errors import DiskFull, Refused, Unreachable
from scheduler.transports.local_files import LocalFiles
from tests.support.portals.in_process import page_of, words


def running_job(jobdeck):
    return jobdeck.wait_for_state(jobdeck.submit(jobdeck.new_job("sleep 600")), "running")


def in_place(jobdeck, path):
    made = jobdeck.call("POST", "jobs", {"path": str(path), "in_place": True, "name": "Lodger"})
    return Job.objects.get(pk=made["id"])


def refuse(*arguments):
    raise Refused("Access denied")


def test_files_stay_unless_asked(jobdeck):
    job = jobdeck.new_job()

    dialog = words(jobdeck.htmx.get(page_of(job, "delete/")))
    jobdeck.htmx.post(page_of(job, "delete/"))

    assert f"Delete its files too, for good {job.directory}" in dialog
    assert not Job.objects.exists()
    assert Path(job.directory, "job.sh").exists()


def test_files_go_when_asked_but_not_what_links_lead_to(jobdeck):
    job, neighbour = jobdeck.new_job(), jobdeck.new_job()
    Path(job.directory, "link").symlink_to(neighbour.directory)

    jobdeck.htmx.post(page_of(job, "delete/"), {"files": "on"})

    assert not Path(job.directory).exists()
    assert Path(neighbour.directory, "job.sh").exists()


def test_directory_that_was_run_in_place_is_never_deleted(jobdeck):
    (jobdeck.home / "mine").mkdir()
    job = in_place(jobdeck, "~/mine")

    assert "Jobdeck did not make" in words(jobdeck.htmx.get(page_of(job, "delete/")))
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")

    assert (jobdeck.home / "mine").is_dir()


def test_directory_that_another_job_runs_in_is_kept(jobdeck):
    job = jobdeck.new_job()
    lodger = in_place(jobdeck, job.directory)

    refusal = jobdeck.request("DELETE", f"jobs/{job.pk}?files=true")
    jobdeck.call("DELETE", f"jobs/{lodger.pk}?files=true")

    assert refusal.status_code == 409
    assert "“Lodger” runs in" in refusal.json()["detail"]
    assert Path(job.directory, "job.sh").exists()
    assert Job.objects.get().deletion == ""


def test_job_whose_directory_was_removed_says_so_and_can_be_deleted(jobdeck):
    job = jobdeck.new_job()
    shutil.rmtree(job.directory)

    assert "no longer exists" in jobdeck.read(page_of(job, "script/"))
    assert "does not exist" in jobdeck.read(page_of(job, "files/"))
    assert "no longer exists" in jobdeck.submit(job).problem
    assert jobdeck.request("PUT", f"jobs/{job.pk}/files/a/b", b"x").status_code == 404
    assert not Path(job.directory).exists()

    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
    assert not Job.objects.exists()


def test_what_has_taken_a_directorys_place_is_not_deleted(jobdeck):
    replaced, linked, other = jobdeck.new_job(), jobdeck.new_job(), jobdeck.new_job()
    shutil.rmtree(replaced.directory)
    shutil.copytree(other.directory, replaced.directory)
    Path(linked.directory).rename(jobdeck.home / "moved")
    Path(linked.directory).symlink_to(jobdeck.home / "moved")

    for job in (replaced, linked):
        jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
        assert Path(job.directory, "job.sh").exists()


def test_directory_names_are_not_reused(jobdeck):
    first = jobdeck.new_job(name="Same")
    jobdeck.call("DELETE", f"jobs/{first.pk}?files=true")

    assert jobdeck.new_job(name="Same").directory != first.directory


def test_files_that_cannot_be_removed_keep_the_job_for_another_try(jobdeck, monkeypatch):
    job = jobdeck.new_job()

    def remove_some(files, path):
        shutil.rmtree(f"{path}/.jobdeck")
        refuse()

    with monkeypatch.context() as patch:
        patch.setattr(LocalFiles, "remove", remove_some)
        assert jobdeck.request("DELETE", f"jobs/{job.pk}?files=true").status_code == 422
    assert Path(job.directory, "job.sh").exists()

    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
    assert not Path(job.directory).exists()


@pytest.mark.parametrize("fault", [SystemExit, Unreachable("The connection was cut.")])
def test_deletion_that_is_interrupted_is_finished(jobdeck, monkeypatch, fault):
    job = jobdeck.new_job()

    def remove_some(files, path):
        shutil.rmtree(f"{path}/.jobdeck")
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(LocalFiles, "remove", remove_some)
        with pytest.raises((SystemExit, Unreachable)):
            deletion.delete(job, files=True)
    jobdeck.poll()

    assert not Job.objects.exists()
    assert not list(Path(job.directory).parent.iterdir())


def test_files_are_deleted_where_there_is_no_room_to_rename_them(jobdeck, monkeypatch):
    job = jobdeck.new_job()

    def no_room(*_):
        raise DiskFull("The disk is full.")

    monkeypatch.setattr(LocalFiles, "rename", no_room)
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")

    assert not list(Path(job.directory).parent.iterdir())


def test_running_job_is_deleted_only_once_it_has_stopped(jobdeck):
    job = running_job(jobdeck)
    assert jobdeck.request("DELETE", f"jobs/{job.pk}").status_code == 409
    assert jobdeck.htmx.post(page_of(job, "delete/")).status_code == 409
    assert "Stop and delete" in words(jobdeck.htmx.get(page_of(job, "delete/")))

    jobdeck.htmx.post(page_of(job, "delete/"), {"stop": "", "files": "on"})

    assert "to be deleted" in jobdeck.read("/jobs/")
    assert Path(job.directory).exists()
    jobdeck.poll_until(lambda: not Job.objects.exists())
    assert QueueEntry.objects.get().state == "cancelled"
    assert not Path(job.directory).exists()


def test_job_that_cannot_be_stopped_is_not_deleted(jobdeck, monkeypatch):
    job = running_job(jobdeck)

    with monkeypatch.context() as patch:
        patch.setattr(LocalAdapter, "control", refuse)
        jobdeck.htmx.post(page_of(job, "delete/"), {"stop": "", "files": "on"})
        jobdeck.poll()

    assert jobdeck.show(job)["state"] == "running"
    assert "The job was not deleted. Access denied" in jobdeck.read(page_of(job))
    assert Path(job.directory).exists()
