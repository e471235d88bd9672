"""Jobs that start after others."""

import re
from pathlib import Path

import pytest

from jobs.clusters.config import registry
from jobs.composer.models import Job
from scheduler.adapters.capabilities import DependencyChanges
from scheduler.adapters.local import LocalAdapter
from scheduler.model.dependencies import After
from tests.support.adapters.capabilities import declare, take_capability
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import slurm_config

WAIT_FOR_GO_FILE = "until [ -e go ]; do sleep 0.1; done"


def starts_after(jobdeck, job, *earlier, after="success"):
    wanted = [{"job": each.pk, "after": after} for each in earlier]
    return jobdeck.request("PATCH", f"jobs/{job.pk}", {"starts_after": wanted})


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
def test_chain_of_drafts_is_submitted_in_one_go_and_runs_in_order(jobdeck, scheduler, request):
    if scheduler == "slurm":
        jobdeck.configure(slurm_config(request.getfixturevalue("slurm")))
    rescue, second = (
        jobdeck.new_job("true", name="rescue"),
        jobdeck.new_job("exit 1", name="second"),
    )
    first = jobdeck.new_job(WAIT_FOR_GO_FILE, name="first")
    doomed = jobdeck.new_job("true", name="doomed")
    jobdeck.htmx.post(page_of(second, "starts-after/"), {f"job-{first.pk}": "success"})
    starts_after(jobdeck, rescue, second, after="failure")
    starts_after(jobdeck, doomed, first, second)
    assert jobdeck.request("POST", f"jobs/{rescue.pk}/submit").status_code == 409

    jobdeck.call("POST", f"jobs/{rescue.pk}/submit?chain=true")
    for message in reversed(jobdeck.take_messages()):  # the last of the chain comes first
        message()
    jobdeck.wait_for_state(first, "running")
    waiting = jobdeck.wait_for_state(rescue, "blocked").current_run
    assert "It waits for another job" in jobdeck.read(waiting.why_url)
    drawn = (
        r"second Blocked job \d+ after first succeeds.* rescue Blocked job \d+ after second fails"
    )
    for address in (page_of(rescue), waiting.entry_url):
        jobdeck.poll_until(lambda address=address: re.search(drawn, jobdeck.read(address)))

    Path(first.directory, "go").touch()
    jobdeck.wait_for_state(rescue, "completed")
    why = Job.objects.get(pk=doomed.pk).current_run.why_url
    jobdeck.poll_until(lambda: "It can never start" in jobdeck.read(why))
    left = jobdeck.htmx.get(page_of(first, "submit-chain/")).context["chosen"]
    assert [each.name for each in left] == ["second", "rescue"]
    with pytest.MonkeyPatch.context() as patch:  # as on a scheduler that cannot follow a rerun
        adapter = registry.find(first.cluster).adapter_class
        take_capability(patch, adapter, DependencyChanges)
        refused = jobdeck.request("POST", f"jobs/{first.pk}/submit?chain=true")
    assert "“doomed” is still in the queue" in refused.json()["detail"]
    jobdeck.call("PUT", f"jobs/{second.pk}/files/job.sh", b"#!/bin/bash\ntrue\n")
    jobdeck.call("POST", f"jobs/{second.pk}/submit")
    page = jobdeck.read(page_of(doomed))
    assert "second, run 1 Failed exit code 1" in page
    assert "second, run 1 succeeds" in page
    jobdeck.wait_for_state(doomed, "completed")


def test_job_that_has_ended_is_judged_without_the_scheduler(jobdeck):
    first, second = jobdeck.run(jobdeck.new_job("exit 2", name="first")), jobdeck.new_job("true")
    starts_after(jobdeck, second, first)
    assert "“first” succeeds, and that job's outcome is “Failed" in jobdeck.submit(second).problem
    starts_after(jobdeck, second, first, after="end")
    assert "--dependency" not in jobdeck.submit(second).current_run.command


def test_refusal_of_one_job_keeps_back_those_after_it(jobdeck):
    first, second = (
        jobdeck.new_job("#SBATCH --no-such\ntrue", name="first"),
        jobdeck.new_job("true"),
    )
    starts_after(jobdeck, second, first, after="end")
    jobdeck.htmx.post(page_of(first, "submit-chain/"), {"job": [first.pk, second.pk]})
    jobdeck.work()
    assert jobdeck.show(second)["state"] == "draft"
    assert "“first”, which did not reach the scheduler" in jobdeck.show(second)["problem"]


def test_circle_is_refused_and_changes_nothing(jobdeck):
    first, second, third = (jobdeck.new_job() for _ in range(3))
    starts_after(jobdeck, second, first)
    starts_after(jobdeck, third, second)
    assert starts_after(jobdeck, second, third).status_code == 409
    assert starts_after(jobdeck, first, first).status_code == 409
    assert jobdeck.show(second)["starts_after"] == [
        {"after": "success", "job": first.pk, "entry": None}
    ]


def test_what_a_scheduler_lacks_is_said(jobdeck, monkeypatch):
    declare(monkeypatch, LocalAdapter, "dependency_rules", kinds=frozenset({After.END}))
    declare(monkeypatch, LocalAdapter, "dependency_rules", note="It also starts after a failure.")
    first, second = jobdeck.new_job(name="first"), jobdeck.new_job()
    assert (
        "It also starts after a failure." in starts_after(jobdeck, second, first).json()["detail"]
    )
    dialog = words(jobdeck.htmx.get(page_of(second, "starts-after/")))
    assert "It also starts after a failure. first Not submitted Ignore ends Working" in dialog
