"""What becomes of a submitted job on the built-in queue, and what its pages say."""

import html
import re
from pathlib import Path

import pytest

from scheduler.adapters.local import LocalAdapter
from scheduler.model.records import Listing
from tests.support.portals.in_process import page_of, words


def log_of(job):
    return Path(job.directory, f"slurm-{job.current_run.scheduler_id}.out")


def timeline(run):
    return [event.state for event in run.events.all() if event.state]


def next_tail(response):
    return html.unescape(re.search(r'hx-get="([^"]*/tail/[^"]*)"', response.text)[1])


@pytest.mark.parametrize(
    ("script", "cause", "exit_code", "label"),
    [
        ("exit 3", "exit_code", 3, "Failed: exit code 3"),
        ("kill -SEGV $$", "signal", None, "Failed: killed by SIGSEGV"),
        ("sleep 600", "time_limit", None, "Failed: out of time"),
        (
            "#SBATCH --mem=30M\npython3 -c 'import signal; a = b\"x\" * 10**8; signal.pause()'",
            "memory",
            None,
            "Failed: out of memory",
        ),
    ],
)
def test_failure_is_shown_with_its_cause(jobdeck, script, cause, exit_code, label):
    job = jobdeck.new_job(script)
    if cause == "time_limit":
        jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"time_limit_seconds": 1}})

    shown = jobdeck.show(jobdeck.run(job))

    assert (shown["state"], shown["cause"], shown["exit_code"]) == ("failed", cause, exit_code)
    assert label in jobdeck.read(page_of(job))
    assert label in jobdeck.read("/jobs/")


def test_buttons_apply_only_when_they_should(jobdeck):
    job = jobdeck.new_job("sleep 600")
    assert jobdeck.htmx.post(page_of(job, "stop/")).status_code == 409

    assert jobdeck.htmx.post(page_of(job, "submit/")).headers["HX-Redirect"] == page_of(job)
    jobdeck.wait_for_state(job, "running")
    heading = jobdeck.htmx.get(page_of(job, "heading/"))
    assert "Running" in words(heading)
    assert 'aria-disabled="true" title="The job has been submitted' in heading.text
    assert jobdeck.htmx.post(page_of(job, "submit/")).status_code == 409

    assert "Stop this job?" in words(jobdeck.htmx.get(page_of(job, "stop/")))
    assert jobdeck.htmx.post(page_of(job, "stop/")).status_code == 204
    jobdeck.wait_for_state(job, "cancelled")
    assert "Submit again" in words(jobdeck.htmx.get(page_of(job, "heading/")))


def test_each_run_keeps_its_script_timeline_and_output(jobdeck):
    job = jobdeck.run(jobdeck.new_job("echo first"))
    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", b"#!/bin/bash\necho second; exit 1\n")

    job = jobdeck.run(job)

    first, second = job.runs.all()
    assert timeline(first) == ["submitting", "queued", "running", "completed"]
    assert timeline(second) == ["submitting", "queued", "running", "failed"]
    assert first.scheduler_id != second.scheduler_id
    for run, text in ((first, "first"), (second, "second")):
        assert f"echo {text}" in jobdeck.read(page_of(job, f"runs/{run.number}/"))
        panes = jobdeck.htmx.get(page_of(job, f"runs/{run.number}/panes/"))
        assert words(jobdeck.htmx.get(next_tail(panes))) == text


def test_output_and_errors_are_followed_while_the_job_runs(jobdeck):
    script = """#SBATCH --output=out.log
#SBATCH --error=err.log
echo '<b>one</b>'; echo oops >&2
until [ -e go ]; do sleep 0.05; done
echo two"""
    job = jobdeck.submit(jobdeck.new_job(script))
    errors = Path(job.directory, "err.log")
    jobdeck.poll_until(lambda: errors.exists() and errors.read_text())

    panes = jobdeck.htmx.get(page_of(job, "runs/1/panes/"))
    assert re.search("Output out.log.*Errors err.log", words(panes))
    first = jobdeck.htmx.get(next_tail(panes))
    assert "&lt;b&gt;one" in first.text

    Path(job.directory, "go").touch()
    jobdeck.wait_for_state(job, "completed")
    assert words(jobdeck.htmx.get(next_tail(first))) == "two"
    download = jobdeck.browser.get(page_of(job, "runs/1/download/", path=errors))
    assert download.getvalue() == b"oops\n"


def test_huge_log_shows_its_tail_as_a_terminal_would(jobdeck):
    job = jobdeck.run(jobdeck.new_job("true"))
    with log_of(job).open("wb") as log:
        log.seek(5 * 1024**3)
        log.write(b"\n\x1b[32mgreen\x1b[0m\n 10%\r 50%\r100%\n")

    tail = jobdeck.htmx.get(page_of(job, "runs/1/tail/", path=log_of(job)))

    assert words(tail) == "5 GiB not shown. Download the file to see it all.green 100%"


def test_only_a_runs_own_logs_are_served_as_its_output(jobdeck):
    job = jobdeck.run(jobdeck.new_job("true"))

    for route in ("tail", "download"):
        address = page_of(job, f"runs/1/{route}/", path=f"{job.directory}/job.sh")
        assert jobdeck.htmx.get(address).status_code == 404


def test_array_is_one_run_that_counts_its_tasks(jobdeck):
    job = jobdeck.run(jobdeck.new_job("#SBATCH --array=1-3\nexit $((SLURM_ARRAY_TASK_ID == 2))"))

    assert job.state == "failed"
    assert "3 of 3 done, 1 failed" in jobdeck.read(page_of(job))
    assert jobdeck.htmx.get(page_of(job, "runs/1/panes/")).text.count("<option") == 3


def test_stop_ends_an_arrays_running_and_waiting_tasks(jobdeck):
    job = jobdeck.new_job("#SBATCH --array=1-5%2\nsleep 600")
    jobdeck.wait_for_state(jobdeck.submit(job), "running")

    jobdeck.call("POST", f"jobs/{job.pk}/stop")

    assert jobdeck.wait_for_state(job, "cancelled").current_run.task_counts == {"cancelled": 5}


def test_job_gets_the_login_environment_and_nothing_of_the_portals(jobdeck, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://portal-secret")
    profile = 'echo "Welcome, 42"\nmodule() { echo "loaded $2"; }\nexport -f module\n'
    (jobdeck.home / ".bash_profile").write_text(profile)

    job = jobdeck.run(jobdeck.new_job("pwd; module load gcc; srun echo step; env"))

    directory, module, step, *variables = log_of(job).read_text().splitlines()
    assert (directory, module, step) == (job.directory, "loaded gcc", "step")
    assert not [each for each in variables if re.match("JOBDECK|DJANGO|CELERY|DATABASE", each)]


@pytest.mark.parametrize(
    ("script", "told"),
    [
        (b"\xef\xbb\xbf#!/bin/bash\r\necho ok\r\n", "a byte-order mark and Windows line ends"),
        (b"#!/bin/bash\recho ok\r", "old Mac line ends"),
    ],
)
def test_script_from_another_system_runs_and_the_user_is_told(jobdeck, script, told):
    job = jobdeck.new_job()
    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", script)
    assert f"The script has {told}" in jobdeck.read(page_of(job, "script/"))

    job = jobdeck.run(job)

    assert log_of(job).read_bytes() == b"ok\n"
    assert f"job.sh had {told}" in jobdeck.read(page_of(job))


@pytest.mark.parametrize("name", ["Müller's run 2", "-rf", "a|b\n$(touch x)/<script>", "温" * 200])
def test_any_name_submits_and_stays_text(jobdeck, name):
    job = jobdeck.run(jobdeck.new_job("#SBATCH --output=%x.out\ntrue", name=name))

    assert (job.state, job.name) == ("completed", name)
    assert not Path(job.directory, "x").exists()
    for address in ("/jobs/", page_of(job), page_of(job, "runs/1/"), page_of(job, "options/")):
        assert html.escape(name) in jobdeck.browser.get(address).text
        assert "/<script>" not in jobdeck.browser.get(address).text


def test_job_that_left_no_trace_has_ended_until_the_scheduler_says_how(jobdeck, monkeypatch):
    job = jobdeck.new_job("exit 3")
    with monkeypatch.context() as patch:
        for question in ("list_jobs", "look_up"):
            patch.setattr(LocalAdapter, question, lambda *arguments, **since: Listing(()))
        job = jobdeck.run(job)

    assert (job.state, job.current_run.exit_code) == ("ended", None)
    assert "the scheduler cannot say how it ended" in jobdeck.read(page_of(job))
    assert jobdeck.wait_for_state(job, "failed").current_run.exit_code == 3


def test_queue_entry_links_back_to_its_run(jobdeck):
    job = jobdeck.run(jobdeck.run(jobdeck.new_job("true")))
    for run in job.runs.all():
        address = f"/jobs/of-entry/{run.entry_key}/"
        assert address in jobdeck.browser.get(f"/active/local/{run.scheduler_id}/").text
        assert f'href="/jobs/{job.pk}/output/?run={run.number}"' in jobdeck.htmx.get(address).text
    jobdeck.call("DELETE", f"jobs/{job.pk}")
    assert "href" not in jobdeck.htmx.get(address).text
