"""The copy of a job with the requests that one of its runs needed."""

import pytest
from django.urls import reverse

from jobs.composer.models import Job, Run

GIB = 2**30


@pytest.fixture
def finished_job(oakley):
    """Return a function that makes a job which ran a script on two nodes, with 8 GiB on each."""

    def run(script):
        job = oakley.jobdeck.new_job(script, cluster="oakley")
        entry = oakley.job(7, "node[01-02]", end=0)
        job.runs.create(
            number=1,
            cluster=job.cluster,
            option_values=job.option_values,
            script_text=f"#!/bin/bash\n{script}\n",
            scheduler_id="7",
            entry_key=entry.key,
            state="completed",
            nodes=entry.nodes,
        )
        return job

    return run


def fit(jobdeck, job, **fitted):
    """Make a fitted copy, and return its options and the page that it opens with."""
    address = reverse("composer:fitted-copy", args=[job.pk, 1])
    page = jobdeck.read(jobdeck.browser.post(address, fitted).url)
    return Job.objects.latest("pk").options, page


def test_fewer_cores_do_not_take_memory_with_them(jobdeck, finished_job):
    options, page = fit(
        jobdeck, finished_job("#SBATCH -n 4 -c 8 --mem-per-cpu=512M"), core_share=0.25
    )
    assert (options.cores, options.memory_bytes, options.nodes) == (2, 8 * GIB, 2)
    assert "has been changed" not in page


def test_says_when_cores_cannot_be_cut(jobdeck, finished_job):
    options, page = fit(jobdeck, finished_job("#SBATCH -n 32"), core_share=0.25)
    assert (options.cores, options.memory_bytes, options.nodes) == (None, None, None)
    assert "ask for fewer tasks" in page


def test_job_that_was_edited_is_fitted_by_the_script_that_ran(jobdeck, finished_job):
    job = finished_job("#SBATCH -c 16")
    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", b"#!/bin/bash\n#SBATCH -c 4\n")
    options, page = fit(jobdeck, job, core_share=0.25)
    assert options.cores == 4
    assert "has been changed since that run" in page


def test_array_is_refused(jobdeck, finished_job):
    job = finished_job("#SBATCH -c 16")
    Run.objects.update(task_counts={"completed": 2})
    address = reverse("composer:fitted-copy", args=[job.pk, 1])
    assert jobdeck.htmx.post(address, {"core_share": 0.25}).status_code == 422
