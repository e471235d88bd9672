"""Shells in running jobs, and interactive jobs, on the built-in queue."""

import pytest

from jobs.active.models import QueueEntry
from jobs.terminal import statuses
from jobs.terminal.models import Terminal
from tests.support.portals.in_process import page_of, words

FORM = "/terminal/interactive-job/?cluster=local"


def newest(jobdeck):
    return jobdeck.call("GET", "terminals")["items"][-1]


def entry_in(jobdeck, *states, **fields):
    return jobdeck.poll_until(QueueEntry.objects.filter(state__in=states, **fields).first)


def test_shell_and_top_open_only_in_a_running_job_and_closing_them_leaves_it(jobdeck, attach):
    job = jobdeck.wait_for_state(jobdeck.submit(jobdeck.new_job("sleep 600")), "running")
    entry = entry_in(jobdeck, "running")
    for address in (page_of(job), entry.get_absolute_url()):
        assert "Shell on its node" in jobdeck.read(address)

    terminal = jobdeck.call("POST", "terminals", {"cluster": "local", "entry": entry.key})
    assert (
        attach(jobdeck, terminal).ask("$SLURM_JOB_ID $PWD")
        == f"{entry.scheduler_id} {job.directory}"
    )
    assert f"job {entry.scheduler_id}: {entry.nodes}" in jobdeck.read("/terminal/")
    jobdeck.call("DELETE", f"terminals/{terminal['id']}")
    jobdeck.htmx.post(f"/terminal/new/?entry={entry.key}&top=yes")
    attach(jobdeck, newest(jobdeck)).expect("sleep")
    jobdeck.poll()
    assert jobdeck.show(job)["state"] == "running"

    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    jobdeck.wait_for_state(job, "cancelled")
    assert jobdeck.request("POST", "terminals", {"entry": entry.key}).status_code == 409
    assert "Shell on its node" not in jobdeck.read(page_of(job))
    statuses.clean_up()
    assert jobdeck.call("GET", "terminals")["count"] == 0


def test_interactive_job_says_why_it_waits_shows_its_time_and_ends_with_its_terminal(
    jobdeck, attach
):
    for _ in range(2):
        assert jobdeck.htmx.post(FORM, {"cores": 4, "time_limit": "2h"})["HX-Redirect"]
        entry_in(jobdeck, "running")
    first, second = Terminal.objects.all()
    waiting = entry_in(jobdeck, "queued", name=second.job_name)
    page = jobdeck.read(second.get_absolute_url())
    assert f"More about job {waiting.scheduler_id}" in page
    assert "cores" in page.partition("Queued")[2]
    assert 'data-style="left"' in jobdeck.browser.get("/terminal/").text
    assert "This stops job 1" in words(jobdeck.htmx.get(f"/terminal/{first.pk}/close/"))

    jobdeck.htmx.post(f"/terminal/{first.pk}/close/")

    entry_in(jobdeck, "cancelled", name=first.job_name)
    client = attach(jobdeck, newest(jobdeck))
    assert client.ask("$SLURM_JOB_ID $PWD") == f"{waiting.scheduler_id} {jobdeck.home}"
    client.type("exit\r")
    client.wait_for_close()
    entry_in(jobdeck, "completed", name=second.job_name)


def test_interactive_job_that_the_scheduler_refuses_keeps_its_words_on_screen(jobdeck, attach):
    jobdeck.htmx.post(FORM, {"cores": 99})
    client = attach(jobdeck, newest(jobdeck))

    client.wait_for_close()

    assert b"99" in client.output
    assert "The interactive job has ended with exit code" in jobdeck.read("/terminal/")


@pytest.mark.parametrize(
    ("typed", "complaint"), [({"time_limit": "soon"}, "soon"), ({"directory": "none"}, "none")]
)
def test_form_with_a_mistake_starts_nothing(jobdeck, typed, complaint):
    assert complaint in words(jobdeck.htmx.post(FORM, typed))
    assert "Array range" not in words(jobdeck.htmx.get(FORM))
    assert not Terminal.objects.exists()
