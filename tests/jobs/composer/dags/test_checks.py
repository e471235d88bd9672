"""A job whose script is a DAG file, before it reaches a scheduler."""

from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.portals.in_process import page_of
from tests.support.portals.personal import LOCAL_CONFIG

POOL = '\n[clusters.pool]\ntitle = "Pool"\nscheduler = "htcondor"\n'


@pytest.fixture
def job(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + POOL)
    return jobdeck.new_job(template="dag", cluster="pool")


def findings(jobdeck, job):
    return jobdeck.call("GET", f"jobs/{job.pk}/checks")["items"]


def test_template_has_no_findings_and_only_the_options_that_apply(jobdeck, job):
    jobdeck.call("PUT", "clusters/pool/defaults", {"account": "chem"})
    assert findings(jobdeck, job) == []
    shown = jobdeck.browser.get(page_of(job, "options/")).context
    fields = [*shown["main_fields"], *shown["folded_fields"]]
    assert {each["option"] for each in fields if each["is_supported"]} == {"priority", "arguments"}

    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"cores": 4}})
    assert [each["option"] for each in findings(jobdeck, job)] == ["cores"]
    assert "“cores” does not reach the nodes" in jobdeck.submit(job).problem


def test_byte_order_mark_is_mended_only_on_request(jobdeck, job):
    file, text = Path(job.directory, job.script), b"\xef\xbb\xbfJOB A step.sub\r\nRETRY B 1\r\n"
    file.write_bytes(text)
    assert "a byte-order mark, which DAGMan cannot read" in jobdeck.submit(job).problem
    assert file.read_bytes() == text

    windows, unknown = findings(jobdeck, job)
    assert (unknown["line"], unknown["message"]) == (2, "There is no node B.")
    left = jobdeck.call("POST", f"jobs/{job.pk}/checks/fix", {"id": windows["fix"]["id"]})
    assert left["items"] == [unknown]


def test_outermost_dag_of_a_directory_becomes_the_script(jobdeck, job):
    Path(job.directory, "a-part.dag").write_text("JOB A step.sub")
    Path(job.directory, "workflow.dag").write_text("SPLICE part a-part.dag")
    source = {"path": job.directory, "in_place": True, "cluster": "pool"}
    assert jobdeck.call("POST", "jobs", source)["script"] == "workflow.dag"


def test_other_cluster_says_that_it_runs_no_dag(jobdeck, job):
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"cluster": "local"})
    [finding] = findings(jobdeck, job)
    assert "does not run DAG files" in finding["message"]
    assert jobdeck.request("GET", f"jobs/{job.pk}/dag").status_code == 409
    assert jobdeck.request("POST", f"jobs/{job.pk}/submit?rescue=true").status_code == 409
    assert not Job.objects.get(pk=job.pk).runs.exists()
