"""Whatever is sent, the answer is the page or a message, never a server error."""

import json
from urllib.parse import quote

import pytest

from jobs.composer.api.schemas import JobChanges, NewJob, Options
from jobs.composer.jobs.forms import JobOptionsForm
from jobs.composer.models import Job
from tests.support.portals.in_process import page_of

pytestmark = pytest.mark.also_on_postgresql

ODD_TEXTS = ["\0", "\n", "\uefff", "-", "../..", "²", "9" * 30, "é" * 3000, "'\"\\<%s{[*("]
ODD_VALUES = [*ODD_TEXTS, "\ud800", None, True, -1, 10**30, 1e308, [], ["\0"], ["\ud800"], {"a": 1}]
ODD_BODIES = [b"", b"{", b"\xff\xfe", b"name=x", b"[" * 100_000, b"9" * 5000]
FILE_ROUTES = ["", "save/", "raw/", "taken/", "zip/", "new/", "rename/", "delete/"]
QUERY_KEYS = ["q", "state", "page", "cluster", "template", "path", "run", "offset", "version"]


def assert_answered(response):
    assert response.status_code < 500
    assert response.status_code < 400 or response.status_code == 405 or response.content


@pytest.mark.parametrize("text", ODD_TEXTS, ids=range(len(ODD_TEXTS)))
@pytest.mark.only_on_postgresql
def test_odd_text_in_addresses_and_forms(jobdeck, text):
    job = jobdeck.new_job()
    job.runs.create(
        number=1, cluster="local", state="completed", log_pattern_values=[["output", "*"]]
    )
    routes = ["copy/", "save-as-template/", "options/", "output/", "runs/", "runs/1/panes/"]
    routes += ["runs/1/tail/", "runs/1/download/", *(f"files/{each}" for each in FILE_ROUTES)]
    addresses = ["/jobs/", "/jobs/new/", "/jobs/new/from-job/", "/jobs/new/from-directory/"]
    addresses += [page_of(job, route) for route in routes]
    addresses += [f"/jobs/{quote(text)}/", page_of(job, f"runs/{quote(text)}/")]
    addresses += [f"/jobs/templates/local:{quote(text)}/files/"]
    form = {"name": text, "notes": text, "path": f"x{text}", "template": text, "way": "copy"}

    for address in addresses:
        with_query = address + "?" + "&".join(f"{key}={quote(text)}" for key in QUERY_KEYS)
        assert_answered(jobdeck.browser.get(with_query))
        assert_answered(jobdeck.htmx.put(with_query, text))
        assert_answered(jobdeck.htmx.post(address, form | {"cluster": "local"}))
    for route in ("jobs?q=", "templates?cluster=", "jobs?limit=", "jobs/", f"jobs/{job.pk}/files/"):
        for method in ("GET", "PUT", "DELETE"):
            assert_answered(jobdeck.request(method, route + quote(text)))


@pytest.mark.parametrize("scheduler", ["local", "slurm"])
@pytest.mark.long
def test_odd_text_in_each_option(jobdeck, scheduler):
    jobdeck.configure(f'[clusters.here]\nscheduler = "{scheduler}"\nbin = "/nowhere"')
    job = jobdeck.new_job()
    usual = {"name": "Job", "cluster": "here", "script": "job.sh"}

    for field in JobOptionsForm.base_fields:
        for text in ODD_TEXTS:
            assert_answered(jobdeck.htmx.post(page_of(job, "options/"), usual | {field: text}))


def test_odd_values_in_json(jobdeck):
    job = jobdeck.new_job()

    def send(method, route, body):
        assert_answered(jobdeck.api.generic(method, route, json.dumps(body), "application/json"))

    for value in ODD_VALUES:
        send("POST", "/api/v1/jobs", value)
        for field in NewJob.model_fields:
            source = {} if field in ("copy_of", "path") else {"template": "hello"}
            send("POST", "/api/v1/jobs", source | {field: value})
        for field in JobChanges.model_fields:
            send("PATCH", f"/api/v1/jobs/{job.pk}", {field: value})
        for field in Options.model_fields:
            send("PATCH", f"/api/v1/jobs/{job.pk}", {"options": {field: value}})
    send("PATCH", f"/api/v1/jobs/{job.pk}", {"\ud800": 1, "options": {"\ud800": 1}})

    assert jobdeck.call("GET", "jobs")["count"] == Job.objects.count()
    assert "Job Options" in jobdeck.read(page_of(job, "options/"))


@pytest.mark.parametrize("argument", ["--", "--array=²", "--output=%", "--time", "other.sh"])
def test_odd_scheduler_argument_never_leaves_a_job_submitting(jobdeck, argument):
    job = jobdeck.new_job("true")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"arguments": [argument]}})

    job = jobdeck.submit(job)

    assert job.problem or job.current_run.scheduler_id


@pytest.mark.parametrize("body", ODD_BODIES, ids=range(len(ODD_BODIES)))
@pytest.mark.parametrize("kind", ["application/json", "text/plain", "multipart/form-data"])
def test_body_of_the_wrong_kind(jobdeck, body, kind):
    job = jobdeck.new_job()
    pages = ["/jobs/new/", page_of(job, "copy/"), page_of(job, "files/taken/")]

    for client, address in [
        (jobdeck.api, "/api/v1/jobs"),
        *((jobdeck.htmx, page) for page in pages),
    ]:
        refusal = client.generic("POST", address, body, kind)
        assert (400 <= refusal.status_code < 500, bool(refusal.content)) == (True, True)


@pytest.mark.parametrize("length", ["many", "-1", "1.5", "9" * 30])
def test_content_length_that_is_no_number(jobdeck, length):
    job = jobdeck.new_job()

    for client, address in [
        (jobdeck.api, f"/api/v1/jobs/{job.pk}/files/new"),
        (jobdeck.api, "/api/v1/clusters/local/file?path=new"),
        (jobdeck.htmx, page_of(job, "files/save/?path=new")),
    ]:
        refusal = client.put(address, b"x", CONTENT_LENGTH=length)
        assert (refusal.status_code, "Content-Length" in refusal.text) == (422, True)
