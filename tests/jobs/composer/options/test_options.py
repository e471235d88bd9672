"""Job Options, and changing a job's cluster."""

import os
from pathlib import Path

import pytest

from jobs.composer.models import Job
from scheduler.model.requests import JobOptions
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG

OAKLEY = '[clusters.oakley]\nscheduler = "slurm"\nbin = "/nowhere"'
SCRATCH = '[clusters.scratch]\nscheduler = "local"\njobs_dir = "~/scratch"'


def send(jobdeck, job, query="?save", **fields):
    form = {"name": job.name, "cluster": job.cluster, "script": job.script, **fields}
    return jobdeck.htmx.post(page_of(job, f"options/{query}"), form)


def test_options_are_saved_as_people_type_them(jobdeck):
    job = jobdeck.new_job()
    typed = {
        "account": " chem ",
        "queue": "debug",
        "time_limit": "1d 12h",
        "nodes": "2",
        "cores": "4",
        "memory": "1.5 GB",
        "gpus": "0",
        "array": "1 – 10 % 2",
        "qos": "short",
        "priority": "-5",
        "arguments": "--comment='two words' -x node01",
    }

    send(jobdeck, job, name="Renamed", script="./job.sh", **typed)

    job.refresh_from_db()
    assert (job.name, job.script) == ("Renamed", "job.sh")
    assert job.options == JobOptions(
        account="chem",
        queue="debug",
        time_limit_seconds=36 * 3600,
        nodes=2,
        cores=4,
        memory_bytes=1536 * 1024**2,
        gpus=0,
        array="1-10%2",
        qos="short",
        priority=-5,
        arguments=("--comment=two words", "-x", "node01"),
    )
    assert 'value="1536 MiB"' in jobdeck.browser.get(page_of(job, "options/")).text


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        ("time_limit", "90", "90m for minutes"),
        ("time_limit", "1:30", "Say which"),
        ("time_limit", "0h", "too little"),
        ("memory", "4", "Add a unit"),
        ("memory", "999999999T", "too much"),
        ("cores", "0", "greater than or equal to 1"),
        ("account", "two words", "without spaces"),
        ("array", "5-1", "5-1"),
        ("arguments", "--comment='open", "No closing quotation"),
        ("arguments", "—hold", "word processor"),
        ("name", "", "required"),
        ("cluster", "nowhere", "valid choice"),
        ("script", "missing.sh", "does not exist"),
        ("script", "../job.sh", "outside this directory"),
    ],
)
def test_mistake_is_explained_and_nothing_is_saved(jobdeck, field, typed, message):
    job = jobdeck.new_job()

    assert message in words(send(jobdeck, job, nodes="2", **{field: typed}))

    assert Job.objects.get().option_values == {}


def test_page_shows_the_directives_and_the_very_command_that_runs(jobdeck):
    job = jobdeck.new_job("#SBATCH --time=00:05:00\n#SBATCH --mem=100M\ntrue")

    preview = words(send(jobdeck, job, query="", time_limit="2m"))

    assert "Overrides the script's --time=00:05:00" in preview
    assert "The script asks for --mem=100M" in preview
    assert Job.objects.get().option_values == {}
    send(jobdeck, job, time_limit="2m")
    run = jobdeck.run(job).current_run
    assert run.command in preview
    assert run.time_limit_seconds == 120


def test_directives_that_will_not_work_are_pointed_out_on_their_lines(jobdeck):
    job = jobdeck.new_job("#SBATCH –time=5\n#SBATCH --job-name=“x”\necho\n#SBATCH --mem=1G")

    for route in ("script/", "options/"):
        page = jobdeck.read(page_of(job, route))
        assert [line for line in range(1, 6) if f"Line {line}:" in page] == [2, 3, 5]


def test_changes_to_a_submitted_job_apply_from_the_next_run(jobdeck):
    job = jobdeck.new_job("true")
    jobdeck.call("POST", f"jobs/{job.pk}/submit")

    send(jobdeck, job, cores="99")

    assert jobdeck.wait_for_state(job, "completed").options.cores == 99


def test_job_keeps_its_directory_between_clusters_that_share_it(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + OAKLEY)
    job = jobdeck.new_job(cluster="local")
    assert "sbatch" in words(send(jobdeck, job, query="", cluster="oakley"))

    send(jobdeck, job, cluster="oakley")

    assert (jobdeck.show(job)["cluster"], jobdeck.show(job)["directory"]) == (
        "oakley",
        job.directory,
    )
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
    assert not Path(job.directory).exists()


def test_files_go_with_a_job_and_earlier_output_stays_where_it_was(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job = jobdeck.run(jobdeck.new_job("echo first", cluster="local"))

    moved = Path(jobdeck.call("PATCH", f"jobs/{job.pk}", {"cluster": "scratch"})["directory"])

    assert moved.parent == jobdeck.home / "scratch"
    assert sorted(os.listdir(moved)) == [".jobdeck", "job.sh"]
    assert "slurm-1.out" in jobdeck.read(page_of(job, "runs/1/panes/"))
    assert jobdeck.run(job).state == "completed"
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")
    assert (moved.exists(), Path(job.directory).exists()) == (False, False)


def test_submitted_job_cannot_change_cluster(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + SCRATCH)
    job = jobdeck.new_job(cluster="local")
    jobdeck.call("POST", f"jobs/{job.pk}/submit")

    assert send(jobdeck, job, cluster="scratch").status_code == 409

    assert Job.objects.get().cluster == "local"
    assert not (jobdeck.home / "scratch").exists()
