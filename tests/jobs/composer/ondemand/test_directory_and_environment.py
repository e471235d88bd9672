"""A job from OnDemand starts where it did there, and with the environment that it had."""

import json
import shutil
from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.jobs.composer.ondemand.job_composer import JobComposer, jobs_by_name, run_import
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import slurm_config
from tests.support.portals.site import HOST

IN_BIN = "script: bin/go.sh\n"


def put_script(directory, commands="pwd"):
    (directory / "bin").mkdir(parents=True)
    (directory / "bin/go.sh").write_text(f"#!/bin/bash\n{commands}\n")
    return directory


def box(value):
    return json.dumps({"copy_environment": value})


def output_of(job):
    return next(Path(job.directory, "bin").glob("*out*")).read_text().split()


def start_of(job):
    """Return the directory that the job would be submitted from, relative to its own."""
    return str(Path(job.as_submission("").directory).relative_to(job.directory))


def test_imported_jobs_on_slurm(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm))
    composer = JobComposer(jobdeck.home)
    commands = '#SBATCH --export=PATH\npwd; echo "$SLURM_SUBMIT_DIR ${SLURM_EXPORT_ENV:-ALL}"'
    for name, value in {"ALL": "1", "NONE": "0"}.items():
        directory = put_script(composer.directory(), commands)
        composer.add(name, directory=directory, script_name="bin/go.sh", job_attrs=box(value))
    run_import(jobdeck)

    for job in [jobdeck.submit(each) for each in Job.objects.all()]:
        job, beside = jobdeck.wait_for_state(job, "completed"), f"{job.directory}/bin"
        assert output_of(job) == [beside, beside, job.name]
        assert f"slurm-{job.current_run.scheduler_id}.out" in jobdeck.read(
            page_of(job, "runs/1/panes/")
        )
        assert f"Starts in{beside}" in jobdeck.read(page_of(job))
        copy = Job.objects.get(pk=jobdeck.call("POST", "jobs", {"copy_of": job.pk})["id"])
        assert start_of(copy) == "bin"
        assert [each.name for each in Path(copy.directory, "bin").iterdir()] == ["go.sh"]


def test_imported_jobs_on_grid_engine(jobdeck_site, gridengine, request):
    login = f'host = "{HOST}"\nport = {jobdeck_site.sshd.port}\npoll_user = "deckpoll"'
    jobdeck_site.configure(gridengine.config("oakley", "Oakley") + login)
    ada = jobdeck_site.member("ada")
    composer = JobComposer(ada.home)
    request.addfinalizer(lambda: shutil.rmtree(ada.home / "ondemand"))
    commands = "#$ -S /bin/sh -o out -j y\npwd; printenv SSH_CONNECTION >/dev/null; echo $?"
    for name, value in {"copied": "1", "clean": "0"}.items():
        directory = put_script(composer.directory(), commands)
        shutil.chown(directory / "bin", "ada")
        composer.add(name, directory=directory, script_name="bin/go.sh", job_attrs=box(value))
    run_import(ada)

    for job in [ada.submit(each) for each in Job.objects.all()]:
        ada.wait_for_state(job, "completed")
        assert output_of(job) == [f"{job.directory}/bin", "0" if job.name == "copied" else "1"]


@pytest.mark.parametrize(
    ("scheduler", "ticked", "unticked"),
    [
        ("torque", ["-V"], []),
        ("moab", ["-V"], []),
        ("pbspro", ["-V"], []),
        ("lsf", ["-env", "all"], ["-env", "none"]),
        ("htcondor", ["-append", "getenv=true"], []),
        ("local", [], []),
    ],
)
def test_copy_environment_on_other_schedulers(jobdeck, scheduler, ticked, unticked):
    jobdeck.configure(f'[clusters.oakley]\nscheduler = "{scheduler}"\nbin = "/nowhere"')
    jobdeck.user.identities.create(cluster="oakley", name="ada", checked_at="2026-01-01T00:00Z")
    composer = JobComposer(jobdeck.home)
    composer.add("ticked", job_attrs=box("1"))
    composer.add("unticked", job_attrs=box("0"))
    composer.add("never saved")

    run_import(jobdeck)

    arguments = {name: each["options"]["arguments"] for name, each in jobs_by_name(jobdeck).items()}
    assert arguments == {"ticked": ticked, "unticked": unticked, "never saved": unticked}


def test_templates_start_where_their_authors_expect(jobdeck, settings):
    site, own = jobdeck.root / "site", jobdeck.home / "jobdeck/templates"
    settings.SITE_TEMPLATES_DIR = site
    expected = {
        site / "ondemands": ("category: Chemistry\noptions: [--fast]", "bin"),
        site / "with-options": ("options: {time_limit: 1h}", "."),
        site / "with-form": ("host: local\nparameters: {size: {default: 1}}", "."),
        site / "told": ("start_in: job", "."),
        site / "saved-here-0a1b": ("name: Saved here", "."),
        own / "renamed-0a1b": ("name: Saved here", "."),
        own / "by-hand": ("host: oakley", "bin"),
        own / "told": ("start_in: script", "bin"),
        own / "imported-ondemand": ("", "bin"),
    }
    for directory, (manifest, _) in expected.items():
        (put_script(directory) / "manifest.yml").write_text(IN_BIN + manifest)

    for directory, (_, place) in expected.items():
        prefix = "local:" if directory.parent == own else ""
        assert start_of(jobdeck.new_job(template=prefix + directory.name)) == place, directory
    assert "bin/go.sh starts in bin/." in jobdeck.read("/jobs/new/?template=ondemands")
    assert "starts in the job's directory." in jobdeck.read("/jobs/new/?template=told")


def test_save_as_template_keeps_where_the_job_starts(jobdeck):
    put_script(JobComposer(jobdeck.home).template("mine", IN_BIN), "pwd; cat ./input")
    run_import(jobdeck, "local")
    job = jobdeck.new_job(template="local:mine-ondemand")
    Path(job.directory, "bin/input").write_text("beside")
    assert not jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]
    assert output_of(jobdeck.run(job)) == [f"{job.directory}/bin", "beside"]

    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": "Saved"})

    (saved,) = jobdeck.call("GET", "templates?q=saved")["items"]
    assert start_of(jobdeck.new_job(template=saved["id"])) == "bin"
