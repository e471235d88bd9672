"""Each run keeps its own output, also when its file's name is used again."""

import html
import os
import re
import time
from pathlib import Path

import pytest

from jobs.composer.models import Job, LogRecord
from tests.support.deck import page_of, words
from tests.support.waiting import wait_for

SAME_NAME = "#SBATCH -o out.txt"


def rewrite(deck, job, script):
    deck.call("PUT", f"jobs/{job.pk}/files/job.sh", f"#!/bin/bash\n{script}\n".encode())


def next_address(response):
    return html.unescape(re.search(r'hx-get="([^"]*tail/[^"]*)"', response.text)[1])


def shown(deck, job, number):
    """Return what the Output tab says about a run, with the text of its first pane."""
    panes = deck.htmx.get(page_of(job, f"runs/{number}/panes/"))
    return words(panes) + (
        words(deck.htmx.get(next_address(panes))) if "tail/" in panes.text else ""
    )


def why_it_failed(deck, run):
    return words(deck.htmx.get(f"/jobs/of-entry/{run.entry_key}/next-step/"))


def test_failed_run_keeps_its_log_when_the_job_is_mended_and_submitted_again(deck, on_slurm):
    job = deck.run(deck.new_job(f"{SAME_NAME}\necho first-broke; exit 1"))
    first = job.current_run
    following = next_address(
        deck.htmx.get(next_address(deck.htmx.get(page_of(job, "runs/1/panes/"))))
    )

    rewrite(deck, job, f"{SAME_NAME} --hold\necho second-is-fine, and has more to say")
    second = deck.wait_for_state(deck.submit(job), "held").current_run
    assert "Waiting for output" in shown(deck, job, 2)
    deck.call("POST", f"queue/oakley/{second.scheduler_id}/release")
    deck.wait_for_state(job, "completed")

    for text in (shown(deck, job, 1), why_it_failed(deck, first)):
        assert ("first-broke" in text, "second" in text) == (True, False)
    assert words(deck.htmx.get(following)) == ""
    assert deck.call("GET", f"queue/oakley/{first.scheduler_id}/output")["text"] == "first-broke\n"
    download = deck.browser.get(page_of(job, "runs/1/download/", path=f"{job.directory}/out.txt"))
    assert download.getvalue() == b"first-broke\n"
    assert "second-is-fine" in shown(deck, job, 2)
    kept = f"out.txt.run1-{first.scheduler_id}"
    assert f"Earlier output is kept as {kept}" in deck.read(page_of(job))
    copy = deck.call("POST", "jobs", {"copy_of": job.pk})
    assert sorted(os.listdir(copy["directory"])) == [".jobdeck", "job.sh"]


@pytest.mark.parametrize("text", ["short", "a much longer text from a shell"])
def test_log_that_a_shell_has_overwritten_is_said_to_be(deck, on_slurm, slurm, text):
    job = deck.run(deck.new_job(f"{SAME_NAME}\necho first-broke; exit 1"))
    log = Path(job.directory, "out.txt")
    slurm.sbatch("root", "-o", log, f"--wrap=echo {text}")
    wait_for(lambda: text in log.read_text())

    for page in (shown(deck, job, 1), why_it_failed(deck, job.current_run)):
        assert ("out.txt has been overwritten" in page, text in page) == (True, False)
    answer = deck.call("GET", f"queue/oakley/{job.current_run.scheduler_id}/output")
    assert (answer["text"], "overwritten" in answer["problem"]) == ("", True)
    whole = deck.browser.get(page_of(job, "runs/1/download/", path=log, whole=1))
    assert whole.getvalue().decode() == f"{text}\n"


def test_run_that_never_started_shows_nobody_elses_file(deck):
    job = deck.new_job(f"{SAME_NAME} --hold\necho never")
    Path(job.directory, "out.txt").write_text("from a shell\n")
    job = deck.wait_for_state(deck.submit(job), "held")
    assert "from a shell" not in shown(deck, job, 1)

    deck.call("POST", f"jobs/{job.pk}/stop")
    deck.wait_for_state(job, "cancelled")
    assert "stopped before it started" in shown(deck, job, 1)
    assert Path(job.directory, "out.txt").read_text() == "from a shell\n"


def test_refused_submit_leaves_the_earlier_log_under_its_name(deck):
    job = deck.run(deck.new_job(f"{SAME_NAME}\necho first"))
    rewrite(deck, job, f"{SAME_NAME} --cpus-per-task=9999\necho second")
    assert "9999 cores" in deck.submit(job).problem
    assert sorted(os.listdir(job.directory)) == [".jobdeck", "job.sh", "out.txt"]
    assert "first" in shown(deck, job, 1)


def test_runs_that_append_share_the_file_and_each_show_their_part(deck):
    job = deck.run(deck.new_job(f"{SAME_NAME} --open-mode=append\necho part-$SLURM_JOB_ID"))
    job = deck.run(job)
    assert Path(job.directory, "out.txt").read_text() == "part-1\npart-2\n"
    assert [re.findall(r"part-\d", shown(deck, job, each)) for each in (1, 2)] == [
        ["part-1"],
        ["part-2"],
    ]


def test_two_jobs_in_one_directory_keep_their_logs(deck):
    first = deck.run(deck.new_job(f"{SAME_NAME}\necho job-$SLURM_JOB_ID"))
    made = deck.call("POST", "jobs", {"path": first.directory, "in_place": True})
    second = deck.run(Job.objects.get(pk=made["id"]))
    assert [re.findall(r"job-\d", shown(deck, each, 1)) for each in (first, second)] == [
        ["job-1"],
        ["job-2"],
    ]


def test_rerun_renames_only_the_logs_of_its_own_tasks(deck):
    body = (
        'echo "try $SLURM_ARRAY_JOB_ID"; [ $SLURM_ARRAY_TASK_ID = 2 -o $SLURM_ARRAY_JOB_ID != 1 ]'
    )
    job = deck.run(deck.new_job(f"#SBATCH -o task-%a.txt --array=1-3\n{body}"))
    deck.call("POST", f"jobs/{job.pk}/submit?only_failed=true")
    again = f"try {deck.wait_for_state(job, 'completed').current_run.scheduler_id}\n"
    assert {each.name: each.read_text() for each in Path(job.directory).glob("task-*")} == {
        **dict.fromkeys(["task-1.txt.run1-1", "task-2.txt", "task-3.txt.run1-1"], "try 1\n"),
        **dict.fromkeys(["task-1.txt", "task-3.txt"], again),
    }
    panes = deck.htmx.get(page_of(job, "runs/2/panes/")).context["panes"]
    assert [os.path.basename(each) for each in panes[0].paths] == ["task-1.txt", "task-3.txt"]


@pytest.mark.parametrize(
    ("name", "is_recorded", "is_doubted"),
    [("out.txt", True, False), ("out.txt", False, True), ("out-%j.txt", False, False)],
)
def test_log_that_was_only_touched_is_still_shown(deck, name, is_recorded, is_doubted):
    job = deck.run(deck.new_job(f"#SBATCH -o {name}\necho mine"))
    if not is_recorded:
        LogRecord.objects.all().delete()
    os.utime(job.current_run.log_patterns[0].pattern, (time.time() + 86400,) * 2)
    page = shown(deck, job, 1)
    assert ("mine" in page, "was changed after this job had ended" in page) == (True, is_doubted)


def test_output_tab_names_its_run_even_while_that_is_the_only_one(deck):
    job = deck.run(deck.new_job("true"))
    assert "Run 1" in deck.read(page_of(job, "output/"))


def later(path):
    os.utime(path, (time.time() + 30,) * 2)


def test_kept_log_is_still_compared_with_what_its_run_wrote(deck):
    job = deck.run(deck.new_job(f"{SAME_NAME}\necho mine"))
    log = Path(job.directory, "out.txt")
    log.write_text("mine\nfrom a shell\n")
    later(log)
    job = deck.run(job)
    page = shown(deck, job, 1)
    assert ("mine" in page, "from a shell" in page) == (True, False)
    whole = deck.browser.get(page_of(job, "runs/1/download/", path=log, whole=1))
    assert whole.getvalue() == b"mine\nfrom a shell\n"

    Path(job.directory, "out.txt.run1-1").write_text("something else\n")
    page = shown(deck, job, 1)
    assert ("has been overwritten" in page, "something else" in page) == (True, False)


def test_run_that_could_not_open_its_log_does_not_show_the_next_runs(deck, on_slurm):
    job = deck.run(deck.new_job("#SBATCH -o logs/out.txt\necho second"))
    Path(job.directory, "logs").mkdir()
    job = deck.run(job)
    assert "No output was found" in shown(deck, job, 1)


def test_job_that_was_waiting_is_seen_to_overwrite_the_log_of_the_one_before(deck):
    first = deck.new_job(
        f"{SAME_NAME}\nuntil [ -e go ]; do sleep 0.1; done; echo job-$SLURM_JOB_ID"
    )
    made = deck.call("POST", "jobs", {"path": first.directory, "in_place": True})
    deck.call("PATCH", f"jobs/{made['id']}", {"starts_after": [{"job": first.pk}]})
    deck.submit(first)
    second = deck.submit(Job.objects.get(pk=made["id"]))
    log = Path(first.directory, "out.txt")
    Path(first.directory, "go").touch()
    wait_for(lambda: log.exists() and "job-2" in log.read_text())
    deck.wait_for_state(second, "completed")

    page = shown(deck, first, 1)
    assert ("has been overwritten" in page, "job-2" in page) == (True, False)
    assert "job-2" in shown(deck, second, 1)


def test_tasks_number_is_not_taken_for_the_jobs_id(deck):
    job = deck.run(deck.new_job("#SBATCH -o task-%a.txt --array=1-9\necho mine"))
    assert job.current_run.scheduler_id == "1"
    log = Path(job.directory, "task-1.txt")
    log.write_text("from a shell\n")
    later(log)
    assert "task-1.txt has been overwritten" in shown(deck, job, 1)


@pytest.mark.parametrize("node", ["$SLURMD_NODENAME", "has-another-name"])
def test_other_file_that_looks_like_a_nodes_log_keeps_its_name(deck, node):
    script = (
        f'#SBATCH -o %N.out\necho state >>e.out; echo said; mv "$SLURMD_NODENAME.out" {node}.out'
    )
    job = deck.run(deck.new_job(f"{script}; true"))
    assert ("e.out" in shown(deck, job, 1).split()) == (node == "has-another-name")

    deck.run(job)

    assert Path(job.directory, "e.out").read_text() == "state\nstate\n"
