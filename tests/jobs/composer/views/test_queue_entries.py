"""Showing, adopting and resubmitting jobs that were submitted to real Slurm from a shell."""

import pytest

from jobs.active.models import QueueEntry
from jobs.composer.models import Job
from tests.support.portals.in_process import confirming, page_of, words
from tests.support.portals.personal import slurm_config


@pytest.fixture
def jobdeck(jobdeck, slurm):
    jobdeck.configure(slurm_config(slurm))
    yield jobdeck
    slurm.cancel_all()


@pytest.fixture
def from_shell(jobdeck, slurm):
    def submit(body, *arguments):
        script = jobdeck.home / "work.sh"
        script.write_text(f"#!/bin/bash\n{body}\n")
        return slurm.sbatch("root", f"--chdir={jobdeck.home}", *arguments, str(script))

    return submit


def entry_when(jobdeck, job_id, state):
    found = QueueEntry.with_batches.filter(scheduler_id=job_id, state=state)
    return jobdeck.poll_until(found.first)


def answer(jobdeck, route):
    def answered():
        found = jobdeck.call("GET", route)
        return not found["pending"] and found

    found = jobdeck.poll_until(answered)
    assert not found["problem"]
    return found


def test_running_job_shows_its_script_output_and_processes_and_is_adopted(jobdeck, from_shell):
    job_id = from_shell("echo started; sleep 654", "--time=7", "--output=mine.log")
    entry, route = entry_when(jobdeck, job_id, "running"), f"queue/oakley/{job_id}"

    jobdeck.poll_until(lambda: answer(jobdeck, f"{route}/output")["text"] == "started\n")
    script = answer(jobdeck, f"{route}/script")
    assert (script["directory"], script["is_as_submitted"]) == (str(jobdeck.home), True)
    assert "sleep 654" in jobdeck.read(f"/jobs/of-entry/{entry.key}/script/")
    assert "mine.log" in jobdeck.read(f"/jobs/of-entry/{entry.key}/panes/")
    tail = f"/jobs/of-entry/{entry.key}/tail/?path={jobdeck.home}"
    assert jobdeck.read(f"{tail}/mine.log") == "started"
    assert jobdeck.browser.get(f"{tail}/work.sh").status_code == 404
    assert answer(jobdeck, f"{route}/attributes")["attributes"]["TimeLimit"] == "00:07:00"
    running = answer(jobdeck, f"{route}/processes")
    assert "sleep 654" in [each["command"] for each in running["processes"]]
    assert job_id in running["shell_command"]
    assert "sleep 654" in jobdeck.read(entry.processes_url)

    made = jobdeck.call("POST", "jobs", {"entry": entry.key})
    assert (made["directory"], made["script"]) == (str(jobdeck.home), "work.sh")
    assert made["options"]["time_limit_seconds"] == 420
    (jobdeck.home / "work.sh").unlink()
    restored = jobdeck.call("POST", "jobs", {"entry": entry.key})["script"]
    assert "sleep 654" in (jobdeck.home / restored).read_text()
    assert (jobdeck.home / restored).stat().st_mode & 0o777 == 0o700
    jobdeck.call("DELETE", f"jobs/{made['id']}?files=true")
    assert (jobdeck.home / "mine.log").exists()


def test_only_the_failed_tasks_run_again(jobdeck, from_shell):
    body = "i=$SLURM_ARRAY_TASK_ID; echo $i >>ran; [ -e mended$i ] || [ $i = 2 ] || nonesuch$i"
    batch = entry_when(jobdeck, job_id := from_shell(body, "--array=1-3"), "failed")
    jobdeck.poll_until(
        lambda: jobdeck.call("GET", f"queue/oakley/{job_id}")["task_counts"].get("failed") == 2
    )
    [found] = answer(jobdeck, f"queue/oakley/{job_id}/diagnosis")["findings"]
    assert "a command was not found" in found["summary"]
    assert "nonesuch1: command not found" in found["errors"]
    assert "Run only the 2 failed tasks again" in jobdeck.read(
        f"/jobs/of-entry/{batch.key}/next-step/"
    )

    (jobdeck.home / "mended1").touch()
    again = f"/jobs/of-entry/{batch.key}/again/?only_failed"
    assert [jobdeck.htmx.post(again).status_code for _ in range(2)] == [200, 409]
    job = jobdeck.wait_for_state(Job.objects.get(), "failed")
    assert job.current_run.task_counts == {"completed": 1, "failed": 1}
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    lone = jobdeck.wait_for_state(job, "failed").current_run
    (jobdeck.home / "mended3").touch()
    jobdeck.htmx.post(f"/jobs/of-entry/{lone.entry_key}/again/?more")
    jobdeck.wait_for_state(job, "completed")
    assert "".join(sorted((jobdeck.home / "ran").read_text().split())) == "1123333"
    assert jobdeck.request("POST", f"jobs/{job.pk}/submit?only_failed=true").status_code == 409


def test_job_that_ran_out_of_memory_is_submitted_again_with_more(jobdeck):
    hungry = "python3 -c 'import time; x = b\"x\" * 2**27; time.sleep(600)'"
    job = jobdeck.run(
        jobdeck.new_job(
            f"#SBATCH --mem=30M\necho loading >&2\n[ -e ran ] && exit\ntouch ran\n{hungry}"
        )
    )
    run = job.current_run
    assert "submit it again with more memory" in jobdeck.read(run.why_url)
    step = jobdeck.read(f"/jobs/of-entry/{run.entry_key}/next-step/")
    assert "loading" in step
    assert "Submit again with 60 MiB of memory" in step

    jobdeck.htmx.post(f"/jobs/of-entry/{run.entry_key}/again/?more")
    assert "--mem=60M" in jobdeck.wait_for_state(job, "completed").current_run.command


def test_dry_run_default_account_and_usage_and_quota(jobdeck):
    job = jobdeck.new_job("true")
    dry_run = answer(jobdeck, f"jobs/{job.pk}/dry-run")
    assert (dry_run["accepted"], bool(dry_run["estimated_start"])) == (True, True)
    too_big = jobdeck.new_job("#SBATCH --mem=900G\ntrue")
    assert answer(jobdeck, f"jobs/{too_big.pk}/dry-run")["accepted"] is False
    assert not QueueEntry.objects.filter(directory__in=[job.directory, too_big.directory])

    jobdeck.call("PUT", "clusters/oakley/defaults", {"account": "root"})
    assert "--account=root" in jobdeck.submit(job).current_run.command
    usage_and_quota = answer(jobdeck, "clusters/oakley/you")
    assert usage_and_quota["share"]
    assert usage_and_quota["quotas"][0]["limit_bytes"] > 0
    assert usage_and_quota["interactive_command"] in jobdeck.read("/clusters/oakley/you/")
    free = jobdeck.call("GET", "clusters/oakley/outlook")["free"]
    assert {each["queue"]: each["seconds"] for each in free} == {"batch": 172800, "debug": 1800}


def test_my_jobs_stops_the_ticked_also_if_the_queue_did_not_show_them_yet(jobdeck):
    seen, unseen, spared = (jobdeck.new_job("sleep 600") for _ in range(3))
    for each in (seen, spared):
        jobdeck.wait_for_state(jobdeck.submit(each), "running")
    jobdeck.call("POST", f"jobs/{unseen.pk}/submit")
    address = f"/jobs/control/?control=stop&ticked={seen.pk}&ticked={unseen.pk}"
    asked = jobdeck.htmx.get(address)
    assert "Stop 2 jobs" in words(asked)

    jobdeck.wait_for_state(unseen, "running")
    jobdeck.htmx.post(address, confirming(asked))
    for each in (seen, unseen):
        jobdeck.wait_for_state(each, "cancelled")
    assert "Control Suspend Send a signal Requeue" in jobdeck.read(page_of(spared))
