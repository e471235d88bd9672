"""My Jobs on schedulers other than Slurm: their templates, options, and others' scripts."""

import subprocess
from pathlib import Path

import pytest

from jobs.clusters.models import ClusterStatus
from scheduler.adapters import ADAPTERS
from tests.support.portals.in_process import page_of, words

# Without their programs, so that no dry run looks for a scheduler.
ALL = "".join(f'[clusters.{name}]\nscheduler = "{name}"\nbin = "/nowhere"\n' for name in ADAPTERS)
SLURM_SCRIPT = """#SBATCH -t 1:30:00 -p batch -A chem
#SBATCH --nodes=2 --ntasks-per-node=4 --mem-per-cpu=1G --array=1-9
echo "$SLURM_ARRAY_TASK_ID in ${SLURM_SUBMIT_DIR}" # not $PBS_JOBID"""


@pytest.fixture(autouse=True)
def clusters(jobdeck):
    jobdeck.configure(ALL)


def moved(jobdeck, job, cluster, query="", **fields):
    form = {"name": job.name, "script": job.script, "cluster": cluster, **fields}
    return jobdeck.htmx.post(page_of(job, "options/") + query, form)


def converted(jobdeck, job, cluster, **fields):
    form = moved(jobdeck, job, cluster, "?carry", **fields).context["form"]
    assert form.is_valid(), form.errors
    return {name: value for name, value in form.data.items() if name not in ("name", "cluster")}


@pytest.mark.parametrize("scheduler", ADAPTERS)
def test_built_in_templates_are_in_the_schedulers_own_words(jobdeck, scheduler):
    offered = jobdeck.call("GET", f"templates?cluster={scheduler}")["items"]
    by_feature = {
        "arrays": ["array"],
        "multi-node": ["multi-node"],
        "dags": ["dag"],
        "workflows": ["snakemake", "nextflow"],
    }
    further = [each for feature in ADAPTERS[scheduler].features() for each in by_feature[feature]]
    usual = ["hello", "workload", "python", "rates", "your-python"]
    assert sorted(each["id"] for each in offered) == sorted([*usual, *further])
    values = {"rates": {"temperature": 300}, "your-python": {"script": "a.py"}}
    for template in (each["id"] for each in offered):
        job = jobdeck.new_job(template=template, cluster=scheduler, values=values.get(template, {}))
        preview = jobdeck.htmx.get(page_of(job, "script/")).context["preview"]
        assert (preview.problem, preview.reading.warnings, preview.foreign) == ("", (), None)
        if job.is_dag:  # Its nodes ask for their resources in their own submit file.
            assert preview.checks.findings == []
            continue
        limit = job.options.time_limit_seconds or preview.reading.asked.time_limit_seconds
        if template == "dag":  # Its nodes have submit files of their own.
            continue
        assert limit in (300, 600, 3600, 4 * 3600)
        assert "@" not in Path(job.directory, "job.sh").read_text().rpartition("\n\n")[2]
        subprocess.run(["bash", "-n", f"{job.directory}/job.sh"], check=True)


def test_options_that_a_scheduler_lacks_are_left_out(jobdeck):
    def shown(cluster):
        context = jobdeck.browser.get(page_of(jobdeck.new_job(cluster=cluster), "options/")).context
        fields = [*context["main_fields"], *context["folded_fields"]]
        return {each["field"].name for each in fields if each["is_supported"]}

    pool, rocks = shown("htcondor"), shown("gridengine")
    assert {"disk", "duration_category"} <= pool - rocks
    assert {"queue", "parallel_environment"} <= rocks - pool


def test_move_names_what_will_be_ignored(jobdeck):
    job = jobdeck.new_job(SLURM_SCRIPT, cluster="slurm")
    assert "foreign" not in moved(jobdeck, job, "slurm").text
    assert "foreign" not in moved(jobdeck, job, "local").text

    page = words(moved(jobdeck, job, "loadleveler", account="bio"))
    for text in (
        "loadleveler will ignore these #SBATCH directives.",
        "Line 2: -t 1:30:00 can be carried over",
        "Line 2: -A chem is set in Job Options",
        "--array=1-9 cannot be carried over",
        "does not set $SLURM_SUBMIT_DIR.",
    ):
        assert text in page
    assert "does not set $SLURM_ARRAY_TASK_ID. Use ${PBS_ARRAYID}" in words(
        moved(jobdeck, job, "torque")
    )


def test_conversion_fills_only_empty_fields_with_what_the_cluster_has(jobdeck):
    job = jobdeck.new_job(SLURM_SCRIPT, cluster="slurm")
    usual = {"script": "job.sh", "nodes": "2", "memory": "4 GiB", "array": "1-9", "account": "chem"}
    assert converted(jobdeck, job, "torque", time_limit="2h") == usual | {"time_limit": "2h"}

    ClusterStatus.objects.update_or_create(
        cluster="torque", defaults={"queues": [{"name": "batch"}]}
    )
    assert converted(jobdeck, job, "torque") == usual | {"time_limit": "1h 30m", "queue": "batch"}
    assert jobdeck.show(job)["options"]["nodes"] is None


@pytest.mark.parametrize("source", [name for name in ADAPTERS if name != "local"])
def test_every_schedulers_directives_can_be_carried_to_another(jobdeck, source):
    job = jobdeck.new_job(template="workload", cluster=source)
    target = "gridengine" if source == "lsf" else "lsf"
    values = converted(jobdeck, job, target)
    assert (values["time_limit"], values["memory"], values["script"]) == (
        "10m",
        "512 MiB",
        "job.sh",
    )


def test_between_the_two_kinds_of_pbs_only_what_differs_is_lost(jobdeck):
    header = "#PBS -l walltime=2:00:00\n#PBS -l select=2:ncpus=8\n#PBS -J 1-5\n"
    job = jobdeck.new_job(header + "echo $PBS_ARRAY_INDEX $PBS_JOBID $PBS_O_HOME")
    foreign = moved(jobdeck, job, "torque").context["preview"].foreign
    assert {directive.line for directive, _ in foreign.directives} == {3, 4}
    assert foreign.form_values == {"nodes": 2, "cores": 8, "array": "1-5"}
    assert foreign.variables == [("PBS_ARRAY_INDEX", "${PBS_ARRAYID}")]


def test_slurm_is_not_said_to_ignore_what_sbatch_reads(jobdeck):
    job = jobdeck.new_job("#PBS -l walltime=2:00:00\ntrue")
    assert "reads some #PBS directives in its own way" in words(moved(jobdeck, job, "slurm"))
    assert "will ignore these #PBS directives" in words(moved(jobdeck, job, "local"))


@pytest.mark.parametrize(("code", "state"), [(0, "completed"), (3, "failed")])
def test_loadleveler_job_that_no_poll_saw_has_its_own_exit_code(jobdeck, tmp_path, code, state):
    stand_ins = {
        "llsubmit": 'LOADL_STEP_ID=head.7.0 bash "$1"\n'
        + """echo 'llsubmit: The job "head.7" has been submitted.'""",
        "llq": "echo 'llq: There is currently no job status to report.'",
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    jobdeck.configure(f'[clusters.blue]\nscheduler = "loadleveler"\nbin = "{tmp_path}"\n')

    run = jobdeck.run(jobdeck.new_job(f"exit {code}")).current_run

    assert (run.scheduler_id, run.state, run.exit_code) == ("head.7", state, code)
    assert not run.events.filter(state="ended").exists()
