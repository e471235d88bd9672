"""Jobs that continue past their time limit, on the built-in queue, Slurm and Grid Engine.

A warning that comes just after the start makes a leg short. On a slow machine it may come before
the script has done anything, so the jobs have legs to spare, and count their own checkpoints.
"""

import re
import sys
import time
from pathlib import Path

import pytest

from jobs.composer.projects import core_hours
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import slurm_config
from tests.support.waiting import wait_for

SHORT_LEGS = {"time_limit_seconds": 600, "warning_seconds": 598, "continue_times": 30}
# The program is slower to save than the shell around it is to die.
PROGRAM = """\
cat >program <<'END'
trap 'sleep 0.3; echo saved >>"$1"; echo checkpoint; exit 0' USR1
touch "$1"
(($(wc -l <"$1") >= 2)) && { echo finished; exit "$2"; }
while :; do sleep 0.1; done
END
bash program "state$SLURM_ARRAY_TASK_ID" "${1:-0}"
"""


def continued(portal, script=PROGRAM, **options):
    job = portal.new_job(script)
    key = job["id"] if isinstance(job, dict) else job.pk
    changes = {"options": SHORT_LEGS | options}
    if isinstance(job, dict):
        portal.call("PATCH", f"jobs/{key}", json=changes)
    else:
        portal.call("PATCH", f"jobs/{key}", changes)
    return job


def outcomes(jobdeck, job):
    return [each["outcome"] for each in jobdeck.call("GET", f"jobs/{job.pk}/runs/1/legs")["items"]]


def log_of(directory):
    return "".join(each.read_text() for each in sorted(Path(directory).glob("*[.]o*")))


def assert_finished_after_checkpoints(found, log):
    assert len(found) >= 3
    assert found == ["Continued"] * (len(found) - 1) + ["Completed"]
    said = re.findall("(?m)^(checkpoint|finished)$", log)
    assert (said[:2], said[-1]) == (["checkpoint"] * 2, "finished")


def test_legs_are_one_job_and_the_next_job_waits_for_the_last(jobdeck):
    job, later = continued(jobdeck), jobdeck.new_job()
    jobdeck.call(
        "PUT",
        f"jobs/{later.pk}/files/job.sh",
        f"#!/bin/bash\nwc -l <{job.directory}/state".encode(),
    )
    jobdeck.call("PATCH", f"jobs/{later.pk}", {"starts_after": [{"job": job.pk}]})
    jobdeck.call("POST", f"jobs/{later.pk}/submit?chain=true")
    jobdeck.wait_for_state(later, "completed")

    assert len(jobdeck.show(job)["runs"]) == 1
    assert_finished_after_checkpoints(outcomes(jobdeck, job), log_of(job.directory))
    assert int(log_of(later.directory)) >= 2
    assert re.search("Legs At most 31 .* 1 Continued .* 2 Continued", jobdeck.read(page_of(job)))


def test_real_failure_ends_the_job(jobdeck):
    job = jobdeck.run(continued(jobdeck, script_arguments=["3"]))
    (counted,) = core_hours.by_project(job.runs.all()).values()
    assert counted.uncounted_runs == 0
    assert counted.seconds >= 2

    assert job.state_label == "Failed: exit code 3"
    *earlier, last = outcomes(jobdeck, job)
    assert (set(earlier), last) == ({"Continued"}, "Failed: exit code 3")


def test_job_without_a_leg_left_has_run_out_of_time(jobdeck):
    options = {"time_limit_seconds": 10, "warning_seconds": 9, "continue_times": 1}
    job = jobdeck.run(continued(jobdeck, "sleep 600", **options))

    assert job.state_label == "Failed: out of time"
    assert outcomes(jobdeck, job) == ["Continued", "Out of time, with no leg left"]


def test_stop_after_the_warning_starts_no_further_leg(jobdeck):
    script = "trap 'touch warned' USR1; while :; do sleep 0.1; done"
    job = jobdeck.submit(continued(jobdeck, script))
    wait_for(Path(job.directory, "warned").exists)
    jobdeck.poll()
    before = jobdeck.wait_for_state(job, "running").current_run.restarts

    jobdeck.call("POST", f"jobs/{job.pk}/stop")

    assert jobdeck.wait_for_state(job, "cancelled").current_run.restarts == before
    assert outcomes(jobdeck, job)[-1] == "Cancelled"


def test_each_task_has_legs_of_its_own_and_runs_the_script_as_submitted(jobdeck):
    script = "[[ $SLURM_ARRAY_TASK_ID == 1 ]] && exit; echo 'exit 9' >job.sh\n" + PROGRAM
    job = jobdeck.run(continued(jobdeck, script, array="1-2"))

    assert job.state == "completed"
    legs = jobdeck.call("GET", f"jobs/{job.pk}/runs/1/legs")["items"]
    assert {each["task"]: each["outcome"] for each in legs} == {1: "Completed", 2: "Completed"}
    assert max(each["number"] for each in legs if each["task"] == 2) >= 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_limit_seconds": None}, "needs a time limit"),
        ({"warning_seconds": 600}, "Shorten Time to save"),
    ],
)
def test_job_that_cannot_continue_is_refused_before_and_at_its_submit(jobdeck, options, words):
    job = continued(jobdeck, **options)

    assert words in jobdeck.read(page_of(job, "script/"))
    assert words in jobdeck.submit(job).problem


def test_job_finishes_after_two_time_limits_on_slurm_with_the_portal_stopped(slurm, start_portal):
    portal = start_portal(config=slurm_config(slurm))
    script = f"#SBATCH --no-requeue --output=run.out\n#SBATCH --time=10\n{PROGRAM}"
    job = continued(
        portal.api, script, time_limit_seconds=None, warning_seconds=596, arguments=["-H"]
    )
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    job_id = portal.api.wait_for_state(job, "held")["scheduler_id"]
    portal.stop()
    slurm.run("root", "scontrol", "release", job_id)

    def has_ended():
        squeue = ("env", "SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--format=%i %T %S")
        listed = [each.split() for each in slurm.run("root", *squeue).splitlines()]
        own = next((each[1:] for each in listed if each[0] == job_id), None)
        # Slurm rests a requeued job for two minutes. A node refuses it within the same second.
        if own and own[0] == "PENDING" and own[1].isdecimal() and int(own[1]) > time.time() + 10:
            slurm.run("root", "scontrol", "update", f"JobId={job_id}", "StartTime=now+3")
        return own is None

    wait_for(has_ended, timeout=240)
    portal.start()

    assert len(portal.api.wait_for_state(job, "completed")["runs"]) == 1
    legs = portal.api.call("GET", f"jobs/{job['id']}/runs/1/legs")["items"]
    assert_finished_after_checkpoints([each["outcome"] for each in legs], log_of(job["directory"]))


def test_job_continues_on_grid_engine_in_the_shell_that_it_names(jobdeck, gridengine):
    gridengine.admit_root()
    jobdeck.configure(gridengine.config("ruby", "Ruby"))
    script = f'#$ -S /bin/dash -o run.out -j y\necho "bash: $BASH_VERSION."\n{PROGRAM}'
    job = jobdeck.submit(continued(jobdeck, script))
    wait_for(lambda: jobdeck.poll() or jobdeck.show(job)["state"] == "completed", timeout=240)

    assert_finished_after_checkpoints(outcomes(jobdeck, job), log_of(job.directory))
    assert "bash: .\n" in log_of(job.directory)


def test_every_program_is_warned_and_waited_for_and_has_its_variables(jobdeck):
    """The launcher dies at once. Its worker has no file of the job's open, and its own group."""
    (jobdeck.home / ".bash_profile").write_text("export task=mnist limit=5\n")
    slow = PROGRAM.replace("sleep 0.3", "sleep 5").replace(">= 2", ">= 1")
    launch = "import subprocess, sys; exit(subprocess.call(sys.argv[1:], start_new_session=True))"
    script = slow.replace("bash program", f"{sys.executable} -c '{launch}' bash program")
    job = jobdeck.run(
        continued(jobdeck, f'echo "$task $limit" >>given\n{script}', warning_seconds=597)
    )

    assert job.state == "completed"
    assert "checkpoint" in log_of(job.directory)
    assert set(Path(job.directory, "given").read_text().splitlines()) == {"mnist 5"}


@pytest.mark.usefixtures("on_slurm")
def test_signal_of_the_scripts_own_is_refused(jobdeck):
    job = jobdeck.submit(continued(jobdeck, "#SBATCH --signal=USR1@55\ntrue"))

    assert "remove --signal=USR1@55" in job.problem
