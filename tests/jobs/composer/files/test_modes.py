"""Each way of making a job, a template or a zip leaves private files private."""

import io
import zipfile
from pathlib import Path

import pytest

from tests.support.portals.in_process import page_of
from tests.support.system.permissions import mode_of, setfacl


@pytest.fixture
def job(jobdeck):
    job = jobdeck.new_job()
    Path(job.directory, "notes").mkdir(mode=0o700)
    Path(job.directory, "notes/plan").write_text("mine")
    return job


def test_copied_job_keeps_its_private_folders(jobdeck, job):
    Path(job.directory).chmod(0o700)

    for origin in ({"copy_of": job.pk}, {"path": job.directory}):
        copy = Path(jobdeck.call("POST", "jobs", origin)["directory"])

        assert [mode_of(copy / name) for name in ("", "notes", ".jobdeck")] == [0o700] * 3


@pytest.fixture
def template(jobdeck):
    path = jobdeck.home / "jobdeck/templates/mine"
    path.mkdir(parents=True)
    (path / "manifest.yml").write_text("parameters:\n  size: {type: integer, default: 3}")
    (path / "job.sh").write_text('#!/bin/bash\nmkdir -p "$results"\necho $size\n')
    return path


def test_script_that_gets_a_forms_values_stays_private(jobdeck, template):
    (template / "job.sh").chmod(0o600)

    job = jobdeck.new_job(template="local:mine")
    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Again"})

    assert mode_of(Path(job.directory, "job.sh")) == 0o700
    assert [mode_of(each) for each in template.parent.glob("again-*/manifest.yml")] == [0o600]


def test_zip_has_its_top_folder_and_does_not_take_a_mask_for_the_group(jobdeck, job):
    directory = Path(job.directory)
    directory.chmod(0o700)
    (directory / "job.sh").chmod(0o700)
    setfacl(directory / "job.sh", "u:nobody:rw,g::---")

    response = jobdeck.browser.get(page_of(job, "files/zip/"))

    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        modes = {each.filename: each.external_attr >> 16 & 0o777 for each in archive.infolist()}
    assert [modes[f"{directory.name}/{name}"] for name in ("", "notes/", "job.sh")] == [0o700] * 3


def test_earlier_results_and_the_submit_marker_stay_private(jobdeck, template):
    job = jobdeck.run(jobdeck.new_job(template="local:mine", values={"size": [1, 2]}))
    directory = Path(job.directory)
    (directory / "results").chmod(0o700)

    jobdeck.run(job)

    assert [mode_of(each) for each in directory.glob("results.run1-*")] == [0o700]
    assert {mode_of(each) for each in directory.glob(".jobdeck/run-*")} == {0o700}


def test_fixes_follow_the_logins_umask_and_open_nothing(jobdeck, job):
    (jobdeck.home / ".profile").write_text("umask 077\n")
    directory = Path(job.directory)
    (directory / "job.sh").write_text("#!/bin/bash\n#SBATCH --output=logs/out\n./tool\n")
    (directory / "tool").write_text("#!/bin/sh\n")
    (directory / "tool").chmod(0o644)

    for finding in jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]:
        jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": finding["fix"]["id"]})

    assert [mode_of(directory / name) for name in ("logs", "tool")] == [0o700, 0o744]
