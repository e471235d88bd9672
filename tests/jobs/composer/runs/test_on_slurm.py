"""My Jobs against a real Slurm cluster."""

import re
import time
from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config
from tests.support.waiting import wait_for


@pytest.fixture
def jobdeck(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm))
    return jobdeck


def output_of(job):
    return Path(job.current_run.log_patterns[0].pattern).read_text()


def slurm_says(slurm, job):
    return slurm.run("root", "scontrol", "show", "job", job.current_run.scheduler_id)


def test_failing_job_with_an_awkward_name_and_its_environment(jobdeck):
    job = jobdeck.run(jobdeck.new_job("pwd; srun echo step; env; exit 3", name="Müller's run 2"))

    assert (job.name, job.current_run.state_label) == ("Müller's run 2", "Failed: exit code 3")
    directory, step, *variables = output_of(job).splitlines()
    assert (directory, step) == (job.directory, "step")
    assert not [each for each in variables if re.match("JOBDECK|DJANGO|CELERY", each)]


def test_options_override_the_scripts_directives(jobdeck, slurm):
    job = jobdeck.new_job("#SBATCH --time=9:00\n#SBATCH --mem-per-cpu=1G\n#SBATCH -p batch\ntrue")
    options = {
        "queue": "debug",
        "time_limit_seconds": 120,
        "cores": 2,
        "memory_bytes": 100 * 1024**2,
        "priority": -5,
        "arguments": ["--hold", "--comment=two words"],
    }
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": options})

    job = jobdeck.wait_for_state(jobdeck.submit(job), "held")

    facts = slurm_says(slurm, job)
    for fact in ("Partition=debug", "TimeLimit=00:02:00", "CPUs/Task=2", "MinMemoryNode=100M"):
        assert fact in facts
    assert "Nice=5" in facts
    assert "Comment=two words" in facts
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    assert jobdeck.wait_for_state(job, "cancelled")


def test_refusal_shows_slurms_words(jobdeck):
    job = jobdeck.submit(jobdeck.new_job("#SBATCH --partition=nowhere\ntrue"))

    assert job.state == "draft"
    assert "invalid partition specified: nowhere" in jobdeck.read(page_of(job))


def test_job_whose_sbatch_timed_out_is_found_and_not_submitted_again(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm, slurm.client_env(MessageTimeout=1)))
    job = jobdeck.new_job("echo ran >> count", name="answer lost")
    jobdeck.poll()

    with slurm.controller_frozen():
        jobdeck.call("POST", f"jobs/{job.pk}/submit")
        [submit] = jobdeck.take_messages()
        submit()
        assert "The scheduler's answer was lost" in jobdeck.read(page_of(job))
        submit()

    job = jobdeck.wait_for_state(job, "completed")
    listed = slurm.run("root", "squeue", "-h", "-t", "all", "-n", "answer lost", "-o", "%i")
    assert listed.split() == [job.current_run.scheduler_id]
    assert Path(job.directory, "count").read_text() == "ran\n"


def test_requeued_job_is_one_run_with_two_attempts(jobdeck, slurm):
    job = jobdeck.new_job('[ -n "$SLURM_RESTART_COUNT" ] || sleep 600')
    job = jobdeck.wait_for_state(jobdeck.submit(job), "running")
    job_id = job.current_run.scheduler_id

    slurm.run("root", "scontrol", "requeue", job_id)
    wait_for(lambda: "JobState=PENDING" in slurm_says(slurm, job))
    # A node refuses to launch a job in the whole second in which it has killed that job.
    launchable_at = int(time.time()) + 2
    jobdeck.wait_for_state(job, "queued", "blocked")
    wait_for(lambda: time.time() >= launchable_at)

    def has_left_its_pause():
        # Slurm sets the pause anew when the first attempt's node reports late.
        slurm.run("root", "bash", "-c", f"scontrol update JobId={job_id} StartTime=now || true")
        return "JobState=PENDING" not in slurm_says(slurm, job)

    wait_for(has_left_its_pause)
    run = jobdeck.wait_for_state(job, "completed").runs.get()
    events = [event.text for event in run.events.all()]
    assert (run.restarts, events.count("Put back in the queue")) == (1, 1)
    assert len([text for text in events if text.startswith("Started")]) == 2


def test_earlier_run_that_is_requeued_can_be_stopped(jobdeck, slurm):
    job = jobdeck.run(jobdeck.new_job("true"))
    job_id = job.current_run.scheduler_id
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"queue": "nowhere"}})
    assert jobdeck.submit(job).state == "draft"

    slurm.run("root", "scontrol", "requeuehold", job_id)

    jobdeck.poll_until(lambda: jobdeck.show(job)["state"] == "held")
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    assert jobdeck.wait_for_state(job, "cancelled").current_run.scheduler_id == job_id


def test_stop_ends_an_arrays_running_and_waiting_tasks(jobdeck):
    job = jobdeck.new_job("#SBATCH --array=1-5%2\nsleep 600")
    jobdeck.wait_for_state(jobdeck.submit(job), "running")

    jobdeck.call("POST", f"jobs/{job.pk}/stop")

    assert jobdeck.wait_for_state(job, "cancelled").current_run.task_counts == {"cancelled": 5}


def test_outcome_is_recorded_without_accounting(jobdeck, slurm):
    env = slurm.client_env(AccountingStorageType=None, AccountingStorageEnforce=None)
    jobdeck.configure(slurm_config(slurm, env))

    job = jobdeck.run(jobdeck.new_job("exit 3"))

    assert job.current_run.state_label == "Failed: exit code 3"


def test_job_moves_from_this_machine_to_the_cluster(jobdeck, slurm):
    jobdeck.configure(LOCAL_CONFIG + slurm_config(slurm))
    job = jobdeck.run(jobdeck.new_job('echo "on $SLURM_JOB_NODELIST"', cluster="local"))

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"cluster": "oakley"})

    job = jobdeck.run(job)
    assert [run.cluster for run in job.runs.all()] == ["local", "oakley"]
    assert output_of(job).startswith("on node0")


def test_templates_for_clusters_run(jobdeck):
    jobs = [jobdeck.submit(jobdeck.new_job(template=name)) for name in ("multi-node", "array")]

    several, array = (jobdeck.wait_for_state(job, "completed", "failed") for job in jobs)

    assert [job.state for job in Job.objects.all()] == ["completed", "completed"]
    nodes = re.findall(r"Task \d of 2 runs on (\S+)", output_of(several))
    assert (len(nodes), len(set(nodes))) == (2, 2)
    assert array.current_run.task_counts == {"completed": 6}
