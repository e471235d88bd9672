"""Each run keeps its own output, also when its file's name is used again."""

import html
import os
import re
import time
from pathlib import Path

import pytest

from jobs.composer.models import Job, LogRecord
from tests.support.portals.in_process import page_of, words
from tests.support.waiting import wait_for

SAME_NAME = "#SBATCH -o out.txt"


def rewrite(jobdeck, job, script):
    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", f"#!/bin/bash\n{script}\n".encode())


def next_address(response):
    return html.unescape(re.search(r'hx-get="([^"]*tail/[^"]*)"', response.text)[1])


def shown(jobdeck, job, number):
    """Return what the Output tab says about a run, with the text of its first pane."""
    panes = jobdeck.htmx.get(page_of(job, f"runs/{number}/panes/"))
    return words(panes) + (
        words(jobdeck.htmx.get(next_address(panes))) if "tail/" in panes.text else ""
    )


def why_it_failed(jobdeck, run):
    return words(jobdeck.htmx.get(f"/jobs/of-entry/{run.entry_key}/next-step/"))


def test_failed_run_keeps_its_log_when_the_job_is_mended_and_submitted_again(jobdeck, on_slurm):
    job = jobdeck.run(jobdeck.new_job(f"{SAME_NAME}\necho first-broke; exit 1"))
    first = job.current_run
    following = next_address(
        jobdeck.htmx.get(next_address(jobdeck.htmx.get(page_of(job, "runs/1/panes/"))))
    )

    rewrite(jobdeck, job, f"{SAME_NAME} --hold\necho second-is-fine, and has more to say")
    second = jobdeck.wait_for_state(jobdeck.submit(job), "held").current_run
    assert "Waiting for output" in shown(jobdeck, job, 2)
    jobdeck.call("POST", f"queue/oakley/{second.scheduler_id}/release")
    jobdeck.wait_for_state(job, "completed")

    for text in (shown(jobdeck, job, 1), why_it_failed(jobdeck, first)):
        assert ("first-broke" in text, "second" in text) == (True, False)
    assert words(jobdeck.htmx.get(following)) == ""
    assert (
        jobdeck.call("GET", f"queue/oakley/{first.scheduler_id}/output")["text"] == "first-broke\n"
    )
    download = jobdeck.browser.get(
        page_of(job, "runs/1/download/", path=f"{job.directory}/out.txt")
    )
    assert download.getvalue() == b"first-broke\n"
    assert "second-is-fine" in shown(jobdeck, job, 2)
    kept = f"out.txt.run1-{first.scheduler_id}"
    assert f"Earlier output is kept as {kept}" in jobdeck.read(page_of(job))
    copy = jobdeck.call("POST", "jobs", {"copy_of": job.pk})
    assert sorted(os.listdir(copy["directory"])) == [".jobdeck", "job.sh"]


@pytest.mark.parametrize("text", ["short", "a much longer text from a shell"])
def test_log_that_a_shell_has_overwritten_is_said_to_be(jobdeck, on_slurm, slurm, text):
    job = jobdeck.run(jobdeck.new_job(f"{SAME_NAME}\necho first-broke; exit 1"))
    log = Path(job.directory, "out.txt")
    slurm.sbatch("root", "-o", log, f"--wrap=echo {text}")
    wait_for(lambda: text in log.read_text())

    for page in (shown(jobdeck, job, 1), why_it_failed(jobdeck, job.current_run)):
        assert ("out.txt has been overwritten" in page, text in page) == (True, False)
    answer = jobdeck.call("GET", f"queue/oakley/{job.current_run.scheduler_id}/output")
    assert (answer["text"], "overwritten" in answer["problem"]) == ("", True)
    whole = jobdeck.browser.get(page_of(job, "runs/1/download/", path=log, whole=1))
    assert whole.getvalue().decode() == f"{text}\n"


def test_run_that_never_started_shows_nobody_elses_file(jobdeck):
    job = jobdeck.new_job(f"{SAME_NAME} --hold\necho never")
    Path(job.directory, "out.txt").write_text("from a shell\n")
    job = jobdeck.wait_for_state(jobdeck.submit(job), "held")
    assert "from a shell" not in shown(jobdeck, job, 1)

    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")
    assert "stopped before it started" in shown(jobdeck, job, 1)
    assert Path(job.directory, "out.txt").read_text() == "from a shell\n"


def test_refused_submit_leaves_the_earlier_log_under_its_name(jobdeck):
    job = jobdeck.run(jobdeck.new_job(f"{SAME_NAME}\necho first"))
    rewrite(jobdeck, job, f"{SAME_NAME} --cpus-per-task=9999\necho second")
    assert "9999 cores" in jobdeck.submit(job).problem
    assert sorted(os.listdir(job.directory)) == [".jobdeck", "job.sh", "out.txt"]
    assert "first" in shown(jobdeck, job, 1)


def test_runs_that_append_share_the_file_and_each_show_their_part(jobdeck):
    job = jobdeck.run(jobdeck.new_job(f"{SAME_NAME} --open-mode=append\necho part-$SLURM_JOB_ID"))
    job = jobdeck.run(job)
    assert Path(job.directory, "out.txt").read_text() == "part-1\npart-2\n"
    assert [re.findall(r"part-\d", shown(jobdeck, job, each)) for each in (1, 2)] == [
        ["part-1"],
        ["part-2"],
    ]


def test_two_jobs_in_one_directory_keep_their_logs(jobdeck):
    first = jobdeck.run(jobdeck.new_job(f"{SAME_NAME}\necho job-$SLURM_JOB_ID"))
    made = jobdeck.call("POST", "jobs", {"path": first.directory, "in_place": True})
    second = jobdeck.run(Job.objects.get(pk=made["id"]))
    assert [re.findall(r"job-\d", shown(jobdeck, each, 1)) for each in (first, second)] == [
        ["job-1"],
        ["job-2"],
    ]


def test_rerun_renames_only_the_logs_of_its_own_tasks(jobdeck):
    body = (
        'echo "try $SLURM_ARRAY_JOB_ID"; [ $SLURM_ARRAY_TASK_ID = 2 -o $SLURM_ARRAY_JOB_ID != 1 ]'
    )
    job = jobdeck.run(jobdeck.new_job(f"#SBATCH -o task-%a.txt --array=1-3\n{body}"))
    jobdeck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    again = f"try {jobdeck.wait_for_state(job, 'completed').current_run.scheduler_id}\n"
    assert {each.name: each.read_text() for each in Path(job.directory).glob("task-*")} == {
        **dict.fromkeys(["task-1.txt.run1-1", "task-2.txt", "task-3.txt.run1-1"], "try 1\n"),
        **dict.fromkeys(["task-1.txt", "task-3.txt"], again),
    }
    panes = jobdeck.htmx.get(page_of(job, "runs/2/panes/")).context["panes"]
    assert [os.path.basename(each) for each in panes[0].paths] == ["task-1.txt", "task-3.txt"]


@pytest.mark.parametrize(
    ("name", "is_recorded", "is_doubted"),
    [("out.txt", True, False), ("out.txt", False, True), ("out-%j.txt", False, False)],
)
def test_log_that_was_only_touched_is_still_shown(jobdeck, name, is_recorded, is_doubted):
    job = jobdeck.run(jobdeck.new_job(f"#SBATCH -o {name}\necho mine"))
    if not is_recorded:
        LogRecord.objects.all().delete()
    os.utime(job.current_run.log_patterns[0].pattern, (time.time() + 86400,) * 2)
    page = shown(jobdeck, job, 1)
    assert ("mine" in page, "was changed after this job had ended" in page) == (True, is_doubted)


def test_output_tab_names_its_run_even_while_that_is_the_only_one(jobdeck):
    job = jobdeck.run(jobdeck.new_job("true"))
    assert "Run 1" in jobdeck.read(page_of(job, "output/"))


def later(path):
    os.utime(path, (time.time() + 30,) * 2)


def test_kept_log_is_still_compared_with_what_its_run_wrote(jobdeck):
    job = jobdeck.run(jobdeck.new_job(f"{SAME_NAME}\necho mine"))
    log = Path(job.directory, "out.txt")
    log.write_text("mine\nfrom a shell\n")
    later(log)
    job = jobdeck.run(job)
    page = shown(jobdeck, job, 1)
    assert ("mine" in page, "from a shell" in page) == (True, False)
    whole = jobdeck.browser.get(page_of(job, "runs/1/download/", path=log, whole=1))
    assert whole.getvalue() == b"mine\nfrom a shell\n"

    Path(job.directory, "out.txt.run1-1").write_text("something else\n")
    page = shown(jobdeck, job, 1)
    assert ("has been overwritten" in page, "something else" in page) == (True, False)


def test_run_that_could_not_open_its_log_does_not_show_the_next_runs(jobdeck, on_slurm):
    job = jobdeck.run(jobdeck.new_job("#SBATCH -o logs/out.txt\necho second"))
    Path(job.directory, "logs").mkdir()
    job = jobdeck.run(job)
    assert "No output was found" in shown(jobdeck, job, 1)


def test_job_that_was_waiting_is_seen_to_overwrite_the_log_of_the_one_before(jobdeck):
    first = jobdeck.new_job(
        f"{SAME_NAME}\nuntil [ -e go ]; do sleep 0.1; done; echo job-$SLURM_JOB_ID"
    )
    made = jobdeck.call("POST", "jobs", {"path": first.directory, "in_place": True})
    jobdeck.call("PATCH", f"jobs/{made['id']}", {"starts_after": [{"job": first.pk}]})
    jobdeck.submit(first)
    second = jobdeck.submit(Job.objects.get(pk=made["id"]))
    log = Path(first.directory, "out.txt")
    Path(first.directory, "go").touch()
    wait_for(lambda: log.exists() and "job-2" in log.read_text())
    jobdeck.wait_for_state(second, "completed")

    page = shown(jobdeck, first, 1)
    assert ("has been overwritten" in page, "job-2" in page) == (True, False)
    assert "job-2" in shown(jobdeck, second, 1)


def test_tasks_number_is_not_taken_for_the_jobs_id(jobdeck):
    job = jobdeck.run(jobdeck.new_job("#SBATCH -o task-%a.txt --array=1-9\necho mine"))
    assert job.current_run.scheduler_id == "1"
    log = Path(job.directory, "task-1.txt")
    log.write_text("from a shell\n")
    later(log)
    assert "task-1.txt has been overwritten" in shown(jobdeck, job, 1)


@pytest.mark.parametrize("node", ["$SLURMD_NODENAME", "has-another-name"])
def test_other_file_that_looks_like_a_nodes_log_keeps_its_name(jobdeck, node):
    script = (
        f'#SBATCH -o %N.out\necho state >>e.out; echo said; mv "$SLURMD_NODENAME.out" {node}.out'
    )
    job = jobdeck.run(jobdeck.new_job(f"{script}; true"))
    assert ("e.out" in shown(jobdeck, job, 1).split()) == (node == "has-another-name")

    jobdeck.run(job)

    assert Path(job.directory, "e.out").read_text() == "state\nstate\n"
