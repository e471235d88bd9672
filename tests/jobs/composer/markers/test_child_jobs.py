"""Jobs that a job submits, on real Slurm."""

import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from jobs.composer.models import ChildJob, Job, Marker
from portal.workers import tasks
from scheduler.in_job import submits
from scheduler.model.errors import Unreachable
from tests.support.portals.in_process import confirming, page_of, words
from tests.support.session.requirements import need_program, need_tool
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("on_slurm")

RESUBMITS_ITSELF = """\
echo leg >>legs
case $(wc -l <legs) in
    1) sbatch "$0" ;;
    2) id=$(sbatch --parsable job.sh) && echo "$id" >third ;;
    3) exit 7 ;;
esac
"""


def children(jobdeck, job, number=1):
    return jobdeck.call("GET", f"jobs/{job.pk}/runs/{number}/children")["items"]


def in_queue(slurm, ids):
    return set(ids) & set(slurm.run("root", "squeue", "--noheader", "--format=%F").split())


def test_job_never_reads_completed_if_a_later_leg_fails(jobdeck):
    job = jobdeck.submit(jobdeck.new_job(RESUBMITS_ITSELF))
    seen = set()

    def has_ended():
        tasks.poll(job.cluster)
        seen.add(jobdeck.show(job)["state"])
        jobdeck.work()
        seen.add(state := jobdeck.show(job)["state"])
        return state == "failed"

    wait_for(has_ended)

    assert "completed" not in seen
    second, third = children(jobdeck, job)
    assert (second["parent_id"], second["state"]) == (job.current_run.scheduler_id, "completed")
    assert (third["parent_id"], third["exit_code"]) == (second["scheduler_id"], 7)
    assert Path(job.directory, "third").read_text() == f"{third['scheduler_id']}\n"
    produced = jobdeck.call("GET", f"jobs/{job.pk}/runs/1/files")["items"]
    assert "third" in [each["path"] for each in produced]
    card = jobdeck.read(page_of(job, "runs/1/children/"))
    assert f"itself completed, but job {third['scheduler_id']} did not" in card
    assert "Jobs that it submitted" in card
    assert "Reading the jobs that it submitted" in jobdeck.read(page_of(job))

    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", b"#!/bin/bash\ntrue\n")
    assert jobdeck.run(job).state == "completed"
    assert (len(children(jobdeck, job)), children(jobdeck, job, 2)) == (2, [])


def test_children_that_no_poll_has_seen_are_looked_up(jobdeck, slurm, monkeypatch):
    job = jobdeck.submit(jobdeck.new_job("sbatch --wait --array=1-2 --wrap='exit 4'; true"))
    wait_for(lambda: not in_queue(slurm, [job.current_run.scheduler_id]))
    with monkeypatch.context() as patch:
        patch.setattr("jobs.composer.markers.child_states.from_mirror", lambda *_: [])
        jobdeck.wait_for_state(job, "failed")

    (child,) = ChildJob.objects.all()
    assert (child.entry_key, child.exit_code, child.task_counts) == (None, 4, {"failed": 2})
    jobdeck.poll()
    assert children(jobdeck, job)[0]["entry_key"]


def test_stop_and_delete_reach_its_jobs_and_no_others(jobdeck, slurm):
    script = """
        sbatch --hold --array=1-3 --wrap=true
        trap 'sbatch --hold --wrap=true; exit' TERM
        touch ready; sleep 600 & wait
    """
    job = jobdeck.submit(jobdeck.new_job(script))
    wait_for(Path(job.directory, "ready").exists)
    unrelated = slurm.sbatch("root", "--hold", f"--chdir={job.directory}", "--wrap=true")
    try:
        jobdeck.poll_until(lambda: children(jobdeck, job))
        assert "the 1 job that it has submitted" in words(jobdeck.htmx.get(page_of(job, "stop/")))
        jobdeck.call("POST", f"jobs/{job.pk}/stop")
        jobdeck.wait_for_state(job, "cancelled")
        assert {each["state"] for each in children(jobdeck, job)} == {"cancelled"}
        listed = slurm.run("root", "squeue", "--noheader", "--format=%F %Z").splitlines()
        assert [each for each in listed if job.directory in each] == [
            f"{unrelated} {job.directory}"
        ]
    finally:
        slurm.run("root", "scancel", unrelated)

    launcher = jobdeck.submit(jobdeck.new_job("sbatch --hold --wrap=true"))
    jobdeck.wait_for_state(launcher, "held")
    (child,) = children(jobdeck, launcher)
    assert jobdeck.request("POST", f"jobs/{launcher.pk}/submit").status_code == 409
    assert jobdeck.request("DELETE", f"jobs/{launcher.pk}").status_code == 409
    jobdeck.browser.post(page_of(launcher, "delete/"), {"stop": "on", "files": "on"})
    jobdeck.poll_until(lambda: not Job.objects.filter(pk=launcher.pk).exists())
    assert not in_queue(slurm, [child["scheduler_id"]])


def test_marker_that_cannot_be_read_holds_no_job_up_and_is_read_later(jobdeck, monkeypatch):
    def fail(*_, **__):
        raise Unreachable("No route to host")

    with monkeypatch.context() as patch:
        patch.setattr(submits, "read_record", fail)
        job = jobdeck.run(jobdeck.new_job("sbatch --wrap='exit 1'"))
    assert job.state == "completed"

    long_ago = job.created_at - timedelta(hours=1)
    Marker.objects.update(due_at=long_ago, read_at=long_ago)
    tasks.recover()
    jobdeck.wait_for_state(job, "failed")


def test_job_that_deletes_its_marker_or_is_refused_a_submit_is_not_disturbed(jobdeck):
    script = (
        "sbatch -p nowhere --wrap=true; echo $? >code; rm -r .jobdeck; hash -r; sbatch -V >>code"
    )
    job = jobdeck.run(jobdeck.new_job(script))

    assert (job.state, children(jobdeck, job)) == ("completed", [])
    assert Path(job.directory, "code").read_text().startswith("1\nslurm")


def test_snakemake_runs_its_example_and_stop_leaves_no_job_behind(jobdeck, slurm):
    environment = Path(need_tool("snakemake/bin/snakemake")).parents[1]
    # Snakemake hides SLURM_CONF from srun, which on most clusters needs none.
    srun = jobdeck.home / "srun"
    conf = slurm.env["SLURM_CONF"]
    srun.write_text(f'#!/bin/sh\nSLURM_CONF={conf} exec {need_program("srun")} "$@"\n')
    srun.chmod(0o755)
    (jobdeck.home / ".bash_profile").write_text("PATH=~:$PATH\n")
    quick = "--slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1"
    values = {"environment": str(environment), "arguments": quick}
    job = jobdeck.submit(jobdeck.new_job(template="snakemake", values=values))
    wait_for(lambda: jobdeck.poll() or not Job.objects.get(pk=job.pk).is_active, timeout=240)

    assert jobdeck.show(job)["state"] == "completed"
    assert [each["state"] for each in children(jobdeck, job)] == ["completed"] * 2
    assert "is not recorded, and may have changed" in words(
        jobdeck.htmx.get(page_of(job, "runs/1/again/"))
    )
    assert Path(job.directory, "summary.txt").read_text().count("ran on") == 2

    shutil.rmtree(Path(job.directory, "parts"))
    Path(job.directory, "summary.txt").unlink()
    snakefile = Path(job.directory, "Snakefile")
    snakefile.write_text(
        snakefile.read_text().replace("runtime=5,", 'runtime=5, slurm_extra="--hold",')
    )
    jobdeck.submit(job)
    jobdeck.poll_until(lambda: len(children(jobdeck, job, 2)) == 2)
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")

    assert not in_queue(slurm, [each["scheduler_id"] for each in children(jobdeck, job, 2)])


def test_failed_child_counts_for_later_jobs_and_guards_hold_while_another_waits(jobdeck):
    other, later = jobdeck.new_job("true"), jobdeck.new_job("true")
    # A profile's PATH puts the real sbatch first.
    script = f"PATH=/usr/bin:/bin; sbatch --wrap=false; cd {other.directory}; sbatch --hold job.sh"
    job = jobdeck.submit(jobdeck.new_job(script))
    jobdeck.poll_until(
        lambda: (
            [each["state"] for each in children(jobdeck, job) if each["entry_key"]]
            == ["failed", "held"]
            and jobdeck.show(job)["state"] == "held"
        )
    )

    jobdeck.call("PATCH", f"jobs/{later.pk}", {"starts_after": [{"job": job.pk}]})
    assert "Failed: exit code 1" in jobdeck.submit(later).problem
    assert jobdeck.request("DELETE", f"jobs/{other.pk}?files=true").status_code == 409
    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "failed")


def test_rerun_forgets_only_the_children_of_its_own_tasks(jobdeck):
    script = """#SBATCH --array=1-2
        if [[ $SLURM_ARRAY_TASK_ID == 1 ]]; then sbatch --wrap='exit 3'
        else [[ -e again ]] || { touch again; exit 1; }; fi
    """
    job = jobdeck.run(jobdeck.new_job(script))
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    ended = jobdeck.wait_for_state(job, "completed", "failed")

    assert (ended.current_run.state, ended.state) == ("completed", "failed")
    assert [each.task for each in ChildJob.objects.all()] == [1]


def test_stop_from_the_list_ends_a_job_that_keeps_submitting(jobdeck, slurm):
    script = """trap 'sbatch --hold "$0"; exit' TERM; touch ready; sleep 600 & wait"""
    job = jobdeck.submit(jobdeck.new_job(script))
    jobdeck.wait_for_state(job, "running")
    wait_for(Path(job.directory, "ready").exists)

    address = f"/jobs/control/?control=stop&q={job.current_run.scheduler_id}"
    jobdeck.htmx.post(address, confirming(jobdeck.htmx.get(address)))
    jobdeck.wait_for_state(job, "cancelled")

    assert job.directory not in slurm.run("root", "squeue", "--noheader", "--format=%Z")
    (stand_in,) = Path(job.directory).glob(".jobdeck/run-*/bin/sbatch")
    late = subprocess.run([stand_in, "--version"], capture_output=True, text=True)
    assert (late.returncode, "has been stopped" in late.stderr) == (1, True)


def test_reading_that_was_lost_long_ago_is_recovered(jobdeck):
    job = jobdeck.run(jobdeck.new_job("true"))
    Marker.objects.update(due_at=job.created_at - timedelta(days=30))
    Job.objects.update(tasks_state="running")

    tasks.recover()
    jobdeck.work()

    assert jobdeck.show(job)["state"] == "completed"
