"""The facts that Ask for help offers for each kind of job, and for those that it cannot read."""

import shutil
from pathlib import Path

from jobs.active.models import QueueEntry
from jobs.clusters.connecting import connections
from jobs.composer.models import Job
from scheduler.model.errors import Unreachable
from scheduler.model.reports import Details
from tests.jobs.active import scripted
from tests.support.pages.help_page import HelpPage


def facts_of(jobdeck, address):
    return HelpPage(jobdeck, address).loaded().sections


def test_job_has_the_script_and_logs_of_the_run_that_is_asked_about(jobdeck):
    script = r"printf '\e[31mred\e[0m\n1%%\r99%%\r100%%\n</textarea>\n'; exit 3"
    job = jobdeck.new_job(script, name="mesh")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"time_limit_seconds": 600}})
    first = jobdeck.run(job).current_run
    jobdeck.call("PUT", f"jobs/{job.pk}/files/job.sh", b"#!/bin/bash\necho second\n")

    facts = facts_of(jobdeck, f"jobs/{job.pk}")
    assert list(facts) == ["Job", "Diagnosis", "Options", "Script, as submitted", "Output"]
    for line in (f"Job id: {first.scheduler_id}", f"Directory: {job.directory}", "Exit code: 3"):
        assert line in facts["Job"].splitlines()
    assert "exit code 3" in facts["Diagnosis"]
    assert "Time limit: 10m" in facts["Options"]
    assert script in facts["Script, as submitted"]
    assert facts["Output"].endswith("\n\nred\n100%\n</textarea>")

    jobdeck.run(job)
    assert facts_of(jobdeck, f"jobs/{job.pk}")["Output"].endswith("second")
    for address in (f"jobs/{job.pk}/runs/1", f"entries/{first.entry_key}"):
        assert facts_of(jobdeck, address) == facts
    assert (
        f"/ask-for-help/jobs/{job.pk}/runs/1/" in jobdeck.browser.get(first.get_absolute_url()).text
    )


def test_job_that_was_refused_has_the_refusal_and_its_present_script(jobdeck):
    job = jobdeck.new_job("#SBATCH --cpus-per-task=9999\necho never")
    assert "State: Not submitted" in facts_of(jobdeck, f"jobs/{job.pk}")["Job"]

    job = jobdeck.submit(job)
    facts = facts_of(jobdeck, f"jobs/{job.pk}")
    assert job.problem
    assert job.problem in facts["Diagnosis"]
    assert "echo never" in facts["Script, as it is now"]


def test_array_has_the_logs_of_its_failed_tasks(jobdeck):
    job = jobdeck.new_job(
        "#SBATCH --array=1-3\necho task $SLURM_ARRAY_TASK_ID\n((SLURM_ARRAY_TASK_ID == 1))"
    )
    facts = facts_of(jobdeck, f"jobs/{jobdeck.run(job).pk}")

    assert "Tasks 2, 3: Failed" in facts["Diagnosis"]
    logs = {title: text.split("\n")[-1] for title, text in facts.items() if "Output" in title}
    assert logs == {"Output of task 2": "task 2", "Output of task 3": "task 3"}


def test_logs_are_bounded_and_what_cannot_be_read_says_so(jobdeck, monkeypatch):
    script = "#SBATCH -e errors\nseq 300000; printf '%0100000d\\n' 7; head -c 9999 /dev/urandom >&2"
    job = jobdeck.run(jobdeck.new_job(script))
    address = f"jobs/{job.pk}"

    facts = facts_of(jobdeck, address)
    assert facts["Output"].startswith(f"The end of {job.directory}/")
    assert "\n299902\n" in facts["Output"]
    assert facts["Output"].endswith("007")
    assert len(facts["Output"]) < 2000
    assert "does not end with text" in facts["Errors"]

    shutil.rmtree(Path(job.directory))
    facts = facts_of(jobdeck, address)
    assert facts["Logs"].startswith("This could not be read. No log was found.")
    assert "seq 300000" in facts["Script, as submitted"]

    def unreachable(*_):
        raise Unreachable("The cluster is down.")

    monkeypatch.setattr(connections, "connect", unreachable)
    page = HelpPage(jobdeck, address)
    assert "seq 300000" in page.download().text
    assert page.loaded().sections["Logs"] == "This could not be read. The cluster is down."


def test_waiting_job_has_the_schedulers_analysis(jobdeck, monkeypatch):
    oakley = scripted.install(jobdeck, monkeypatch)["oakley"]
    oakley.queue = [scripted.job(7, "queued"), scripted.job(8, user="ben")]
    oakley.details = Details(explanation="No node has 9 GPUs.")
    jobdeck.poll()
    own, others = QueueEntry.objects.order_by("number")

    facts = facts_of(jobdeck, f"entries/{own.key}")
    assert "No node has 9 GPUs." in facts["Why it waits"]
    assert "has not started" in facts["Logs"]
    assert jobdeck.browser.get(f"/ask-for-help/entries/{others.key}/").status_code == 404
    assert "Ask for help" in jobdeck.read(own.get_absolute_url())
    assert "Ask for help" not in jobdeck.read(others.get_absolute_url())


def test_array_from_a_shell_has_what_slurm_has_kept(jobdeck, on_slurm, slurm):
    script = jobdeck.home / "work.sh"
    script.write_text("#!/bin/bash\necho task $SLURM_ARRAY_TASK_ID\nexit $SLURM_ARRAY_TASK_ID\n")
    slurm.sbatch("root", f"--chdir={jobdeck.home}", "--array=0-1", "--time=7", str(script))
    ended = QueueEntry.with_batches.filter(is_batch=True, is_active=False, directory=jobdeck.home)

    facts = facts_of(jobdeck, f"entries/{jobdeck.poll_until(ended.first).key}")
    assert not Job.objects.exists()
    assert "Time limit: 7m" in facts["Options"]
    assert "Task 1: Failed" in facts["Diagnosis"]
    assert facts["Output of task 1"].endswith("\ntask 1")
    assert any("exit $SLURM" in text for title, text in facts.items() if "Script" in title)
