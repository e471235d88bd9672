"""Showing, adopting and resubmitting jobs that were submitted to real Slurm from a shell."""

import pytest

from jobs.active.models import QueueEntry
from jobs.composer.models import Job
from tests.support.deck import confirming, page_of, words
from tests.support.portal import slurm_config


@pytest.fixture
def deck(deck, slurm):
    deck.configure(slurm_config(slurm))
    yield deck
    slurm.cancel_all()


@pytest.fixture
def from_shell(deck, slurm):
    def submit(body, *arguments):
        script = deck.home / "work.sh"
        script.write_text(f"#!/bin/bash\n{body}\n")
        return slurm.sbatch("root", f"--chdir={deck.home}", *arguments, str(script))

    return submit


def entry_when(deck, job_id, state):
    found = QueueEntry.with_batches.filter(scheduler_id=job_id, state=state)
    return deck.poll_until(found.first)


def answer(deck, route):
    def answered():
        found = deck.call("GET", route)
        return not found["pending"] and found

    found = deck.poll_until(answered)
    assert not found["problem"]
    return found


def test_running_job_shows_its_script_output_and_processes_and_is_adopted(deck, from_shell):
    job_id = from_shell("echo started; sleep 654", "--time=7", "--output=mine.log")
    entry, route = entry_when(deck, job_id, "running"), f"queue/oakley/{job_id}"

    deck.poll_until(lambda: answer(deck, f"{route}/output")["text"] == "started\n")
    script = answer(deck, f"{route}/script")
    assert (script["directory"], script["is_as_submitted"]) == (str(deck.home), True)
    assert "sleep 654" in deck.read(f"/jobs/of-entry/{entry.key}/script/")
    assert "mine.log" in deck.read(f"/jobs/of-entry/{entry.key}/panes/")
    tail = f"/jobs/of-entry/{entry.key}/tail/?path={deck.home}"
    assert deck.read(f"{tail}/mine.log") == "started"
    assert deck.browser.get(f"{tail}/work.sh").status_code == 404
    assert answer(deck, f"{route}/attributes")["attributes"]["TimeLimit"] == "00:07:00"
    running = answer(deck, f"{route}/processes")
    assert "sleep 654" in [each["command"] for each in running["processes"]]
    assert job_id in running["shell_command"]
    assert "sleep 654" in deck.read(entry.processes_url)

    made = deck.call("POST", "jobs", {"entry": entry.key})
    assert (made["directory"], made["script"]) == (str(deck.home), "work.sh")
    assert made["options"]["time_limit_seconds"] == 420
    (deck.home / "work.sh").unlink()
    restored = deck.call("POST", "jobs", {"entry": entry.key})["script"]
    assert "sleep 654" in (deck.home / restored).read_text()
    assert (deck.home / restored).stat().st_mode & 0o777 == 0o700
    deck.call("DELETE", f"jobs/{made['id']}?files=true")
    assert (deck.home / "mine.log").exists()


def test_only_the_failed_tasks_run_again(deck, from_shell):
    body = "i=$SLURM_ARRAY_TASK_ID; echo $i >>ran; [ -e mended$i ] || [ $i = 2 ] || nonesuch$i"
    batch = entry_when(deck, job_id := from_shell(body, "--array=1-3"), "failed")
    deck.poll_until(
        lambda: deck.call("GET", f"queue/oakley/{job_id}")["task_counts"].get("failed") == 2
    )
    [found] = answer(deck, f"queue/oakley/{job_id}/diagnosis")["findings"]
    assert "a command was not found" in found["summary"]
    assert "nonesuch1: command not found" in found["errors"]
    assert "Run only the 2 failed tasks again" in deck.read(
        f"/jobs/of-entry/{batch.key}/next-step/"
    )

    (deck.home / "mended1").touch()
    again = f"/jobs/of-entry/{batch.key}/again/?only_failed"
    assert [deck.htmx.post(again).status_code for _ in range(2)] == [200, 409]
    job = deck.wait_for_state(Job.objects.get(), "failed")
    assert job.current_run.task_counts == {"completed": 1, "failed": 1}
    deck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    lone = deck.wait_for_state(job, "failed").current_run
    (deck.home / "mended3").touch()
    deck.htmx.post(f"/jobs/of-entry/{lone.entry_key}/again/?more")
    deck.wait_for_state(job, "completed")
    assert "".join(sorted((deck.home / "ran").read_text().split())) == "1123333"
    assert deck.request("POST", f"jobs/{job.pk}/submit?only_failed=true").status_code == 409


def test_job_that_ran_out_of_memory_is_submitted_again_with_more(deck):
    hungry = "python3 -c 'import time; x = b\"x\" * 2**27; time.sleep(600)'"
    job = deck.run(
        deck.new_job(
            f"#SBATCH --mem=30M\necho loading >&2\n[ -e ran ] && exit\ntouch ran\n{hungry}"
        )
    )
    run = job.current_run
    assert "submit it again with more memory" in deck.read(run.why_url)
    step = deck.read(f"/jobs/of-entry/{run.entry_key}/next-step/")
    assert "loading" in step
    assert "Submit again with 60 MiB of memory" in step

    deck.htmx.post(f"/jobs/of-entry/{run.entry_key}/again/?more")
    assert "--mem=60M" in deck.wait_for_state(job, "completed").current_run.command


def test_dry_run_default_account_and_usage_and_quota(deck):
    job = deck.new_job("true")
    dry_run = answer(deck, f"jobs/{job.pk}/dry-run")
    assert (dry_run["accepted"], bool(dry_run["estimated_start"])) == (True, True)
    too_big = deck.new_job("#SBATCH --mem=900G\ntrue")
    assert answer(deck, f"jobs/{too_big.pk}/dry-run")["accepted"] is False
    assert not QueueEntry.objects.filter(directory__in=[job.directory, too_big.directory])

    deck.call("PUT", "clusters/oakley/defaults", {"account": "root"})
    assert "--account=root" in deck.submit(job).current_run.command
    usage_and_quota = answer(deck, "clusters/oakley/you")
    assert usage_and_quota["share"]
    assert usage_and_quota["quotas"][0]["limit_bytes"] > 0
    assert usage_and_quota["interactive_command"] in deck.read("/clusters/oakley/you/")
    free = deck.call("GET", "clusters/oakley/outlook")["free"]
    assert {each["queue"]: each["seconds"] for each in free} == {"batch": 172800, "debug": 1800}


def test_my_jobs_stops_the_ticked_also_if_the_queue_did_not_show_them_yet(deck):
    seen, unseen, spared = (deck.new_job("sleep 600") for _ in range(3))
    for each in (seen, spared):
        deck.wait_for_state(deck.submit(each), "running")
    deck.call("POST", f"jobs/{unseen.pk}/submit")
    address = f"/jobs/control/?control=stop&ticked={seen.pk}&ticked={unseen.pk}"
    asked = deck.htmx.get(address)
    assert "Stop 2 jobs" in words(asked)

    deck.wait_for_state(unseen, "running")
    deck.htmx.post(address, confirming(asked))
    for each in (seen, unseen):
        deck.wait_for_state(each, "cancelled")
    assert "Control Suspend Send a signal Requeue" in deck.read(page_of(spared))
