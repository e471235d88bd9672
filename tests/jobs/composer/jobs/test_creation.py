"""New jobs: from a template, from an earlier job, or from a directory."""

import errno
import os
from pathlib import Path

import pytest
from django.utils import timezone

from jobs.clusters.models import ClusterStatus
from jobs.composer.jobs import creation
from jobs.composer.models import Job
from scheduler.workspace import copying
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG


@pytest.fixture
def project(jobdeck):
    directory = jobdeck.home / "benzene"
    (directory / "inputs").mkdir(parents=True)
    (directory / "inputs/ring.xyz").write_text("C 0 0 0\n")
    (directory / "._run.sh").write_bytes(b"\0\5\26\7")
    (directory / "clean.sh").write_text("#!/bin/bash\nrm -f *.out\n")
    (directory / "run.sh").write_text("#!/bin/bash\n#SBATCH --time=5\npwd > where\n")
    return directory


def create(jobdeck, **details):
    return Job.objects.get(pk=jobdeck.call("POST", "jobs", details)["id"])


def from_directory(jobdeck, path, **fields):
    form = {"path": path, "cluster": "local", "way": "copy", **fields}
    return jobdeck.htmx.post("/jobs/new/from-directory/", form)


def files_in(job):
    return sorted(set(os.listdir(job.directory)) - {".jobdeck"})


def test_job_from_the_gallery_is_at_the_top_of_the_list(jobdeck):
    jobdeck.new_job(name="Older")
    form = {"template": "python", "name": "Newer", "cluster": "local"}

    response = jobdeck.htmx.post("/jobs/new/", form)

    job = Job.objects.get(name="Newer")
    assert response.headers["HX-Redirect"] == page_of(job)
    assert (files_in(job), job.script) == (["job.sh", "main.py"], "job.sh")
    assert Path(job.directory).parent == jobdeck.home / "jobdeck"
    listing = jobdeck.read("/jobs/")
    assert listing.index("Newer") < listing.index("Older")


def test_list_is_searched_and_filtered(jobdeck):
    jobdeck.new_job(name="Étude (1+1)")
    jobdeck.call("POST", f"jobs/{jobdeck.new_job(name='Other').pk}/submit")

    def found(query):
        return [job["name"] for job in jobdeck.call("GET", f"jobs?{query}")["items"]]

    assert found("q=%C3%A9TUDE+(1%2B") == found("state=draft") == ["Étude (1+1)"]
    assert "Étude" not in jobdeck.read("/jobs/?state=active")
    assert "Other" in jobdeck.read("/jobs/?state=active")
    assert "Other" not in jobdeck.read("/jobs/new/from-job/?q=tude")


def test_copy_has_the_files_and_options_but_not_the_logs(jobdeck):
    job = jobdeck.new_job("#SBATCH --output=%N.out\nmkdir -p data; echo 42 > data/keep.out")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 2}})
    job = jobdeck.run(job)
    assert len(files_in(job)) == 3
    assert "Hello (copy)" in jobdeck.htmx.get(page_of(job, "copy/")).text

    jobdeck.htmx.post(page_of(job, "copy/"), {"name": "Again", "cluster": "local"})

    copy = Job.objects.get(name="Again")
    assert files_in(copy) == ["data", "job.sh"]
    assert Path(copy.directory, "data/keep.out").read_text() == "42\n"
    assert (copy.state, copy.options.cores, copy.runs.count()) == ("draft", 2, 0)


def test_directory_is_copied_and_its_script_is_found(jobdeck, project):
    from_directory(jobdeck, "~/benzene")

    job = jobdeck.run(Job.objects.get())
    assert (job.name, job.script, job.state) == ("benzene", "run.sh", "completed")
    assert Path(job.directory, "inputs/ring.xyz").exists()
    assert not (project / "where").exists()


def test_directory_is_run_where_it_is(jobdeck, project):
    from_directory(jobdeck, f" {project}/ ", way="in-place")

    jobdeck.run(Job.objects.get())

    assert (project / "where").read_text() == f"{project}\n"


def test_script_that_is_a_link_runs_beside_the_link(jobdeck, project):
    case = jobdeck.home / "case1"
    case.mkdir()
    (case / "shared.sh").symlink_to("../benzene/run.sh")

    job = jobdeck.run(create(jobdeck, path="case1/shared.sh", in_place=True))

    assert (job.script, job.state) == ("shared.sh", "completed")
    assert (case / "where").exists()


def test_directory_without_a_script_asks_for_one(jobdeck, project):
    job = create(jobdeck, path="benzene/inputs")

    refusal = jobdeck.request("POST", f"jobs/{job.pk}/submit")

    assert (refusal.status_code, refusal.json()) == (
        409,
        {"detail": "Choose a script in Job Options first."},
    )


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("~", "your whole home directory"),
        ("/", "your whole home directory"),
        ("~/benzene", "more than 1 GiB"),
    ],
)
def test_too_much_is_not_copied_but_can_be_run_where_it_is(jobdeck, project, path, message):
    with (project / "trajectory").open("wb") as sparse:
        sparse.truncate(100 * 1024**3)

    offer = words(from_directory(jobdeck, path))

    assert message in offer
    assert "You can run it where it is instead." in offer
    assert jobdeck.request("POST", "jobs", {"path": path}).status_code == 413
    assert not (jobdeck.home / "jobdeck").exists()
    assert "HX-Redirect" in from_directory(jobdeck, path, in_place="yes").headers


def test_too_many_files_are_not_copied(jobdeck, project, monkeypatch):
    monkeypatch.setattr(copying, "MAX_FILES", 3)

    assert "more than 3 files" in words(from_directory(jobdeck, "~/benzene"))


def test_full_disk_leaves_no_half_made_job(jobdeck, project, monkeypatch):
    def full(descriptor):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(os, "fsync", full)

    refusal = jobdeck.request("POST", "jobs", {"path": "benzene"})

    assert (refusal.status_code, "full" in refusal.json()["detail"]) == (507, True)
    assert not Job.objects.exists()
    assert not os.listdir(jobdeck.home / "jobdeck")


@pytest.mark.parametrize(
    ("path", "message"),
    [("~/nowhere", "does not exist"), ("/dev/null", "neither"), ("latin", "not UTF-8")],
)
def test_path_that_is_no_job_gets_a_message(jobdeck, path, message):
    os.mkdir(os.fsencode(jobdeck.home) + b"/caf\xe9")
    os.symlink(b"caf\xe9", os.fsencode(jobdeck.home / "latin"))

    refusal = from_directory(jobdeck, path)

    assert refusal.status_code in (404, 422)
    assert message in refusal.text


def test_login_node_is_the_usual_cluster_unless_it_has_failed(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + '[clusters.oakley]\nscheduler = "slurm"\nhost = "127.0.0.1"\n')
    ClusterStatus.objects.update_or_create(cluster="local", defaults={"polled_at": timezone.now()})
    assert creation.default_cluster(jobdeck.user).id == "oakley"
    ClusterStatus.objects.create(cluster="oakley", problem="Connection refused")
    assert creation.default_cluster(jobdeck.user).id == "local"
