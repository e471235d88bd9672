"""The API's routes for templates, jobs and files."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from jobs.composer.models import Job
from tests.support.portals.in_process import page_of

JOB_ROUTES = [
    ("GET", "", None),
    ("PATCH", "", {"name": "Changed"}),
    ("DELETE", "", None),
    ("POST", "/submit", None),
    ("POST", "/stop", None),
    ("GET", "/files/job.sh", None),
    ("PUT", "/files/job.sh", b"changed"),
    ("DELETE", "/files/job.sh", None),
]


def test_a_jobs_life_on_a_real_server(start_portal):
    api = start_portal(config='[clusters.local]\nscheduler = "local"').api
    created = api.post("jobs", json={"template": "hello", "name": "Mine", "cluster": "local"})
    job = created.json()
    route = f"jobs/{job['id']}"
    assert created.status_code == 201
    assert (job["state"], job["script"], job["scheduler_id"]) == ("draft", "job.sh", None)

    every_byte = bytes(range(256)) * 20_000
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # as curl --data-binary says
    assert api.put(f"{route}/files/in/a.bin", content=every_byte, headers=form).status_code == 204
    assert api.put(f"{route}/files/in/a.bin", content=iter([b"chunks"])).status_code == 422
    api.put(f"{route}/files/job.sh", content="#!/bin/bash\ncp in/a.bin out.bin; exit 3")
    assert api.post(f"{route}/submit").status_code == 202

    ended = api.wait_for_state(job, "failed")
    assert (ended["scheduler_id"], ended["exit_code"], len(ended["runs"])) == ("1", 3, 1)
    assert api.get(f"{route}/files/out.bin").content == every_byte
    assert api.delete(f"{route}/files/out.bin").status_code == 204
    assert api.get(f"{route}/files/out.bin").status_code == 404
    assert api.delete(route).status_code == 204
    assert api.get(route).status_code == 404


def test_lists_are_paged_newest_first(jobdeck):
    for name in "abc":
        jobdeck.new_job(name=name)

    page = jobdeck.call("GET", "jobs?limit=2&offset=1")

    assert ([job["name"] for job in page["items"]], page["count"]) == (["b", "a"], 3)
    count = len(jobdeck.call("GET", "templates")["items"])
    assert jobdeck.call("GET", f"templates?offset={count}") == {"items": [], "count": count}


def test_patch_changes_only_what_it_names(jobdeck):
    jobdeck.configure('[clusters.oakley]\nscheduler = "slurm"\nbin = "/nowhere"')
    route = f"jobs/{jobdeck.new_job().pk}"
    jobdeck.call("PATCH", route, {"name": "Renamed", "options": {"cores": 2, "nodes": 1}})

    job = jobdeck.call("PATCH", route, {"options": {"nodes": None, "queue": "debug"}})

    assert job["name"] == "Renamed"
    assert [job["options"][name] for name in ("cores", "nodes", "queue")] == [2, None, "debug"]
    assert jobdeck.call("PATCH", route, {"options": job["options"]}) == job


def test_whatever_the_page_saves_can_be_listed(jobdeck):
    job = jobdeck.new_job()
    form = {"name": "Many", "cluster": "local", "script": "job.sh", "arguments": "-v " * 200}

    jobdeck.htmx.post(page_of(job, "options/?save"), form)

    assert len(jobdeck.call("GET", "jobs")["items"][0]["options"]["arguments"]) == 200


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({}, 422, "exactly one of"),
        ({"template": "hello", "path": "~"}, 422, "exactly one of"),
        ({"template": "hello", "nmae": "x"}, 422, "nmae"),
        ({"template": "hello", "name": " "}, 422, "name"),
        ({"path": "", "in_place": True}, 422, "path"),
        ({"template": "../builtin/hello"}, 404, "no template"),
        ({"template": "hello", "cluster": "nowhere"}, 404, "no cluster"),
        ({"copy_of": 99}, 404, "no such job"),
    ],
)
def test_mistaken_request_makes_no_job(jobdeck, body, status, message):
    refusal = jobdeck.request("POST", "jobs", body)

    assert (refusal.status_code, message in str(refusal.json()["detail"])) == (status, True)
    assert not Job.objects.exists()


def test_anothers_job_does_not_exist_and_a_token_is_needed(jobdeck):
    job = jobdeck.new_job()
    Job.objects.update(owner=User.objects.create(username="someone-else"))

    for method, route, body in JOB_ROUTES:
        assert jobdeck.request(method, f"jobs/{job.pk}{route}", body).status_code == 404
        assert Client().generic(method, f"/api/v1/jobs/{job.pk}{route}").status_code == 401
    for route in ("", "files/", "files/raw/?path=job.sh", "options/", "output/", "delete/"):
        assert jobdeck.browser.get(page_of(job, route)).status_code == 404
    assert jobdeck.request("POST", "jobs", {"copy_of": job.pk}).status_code == 404
    assert jobdeck.call("GET", "jobs")["count"] == 0


def test_openapi_describes_the_routes(jobdeck):
    paths = jobdeck.call("GET", "openapi.json")["paths"]

    assert set(paths["/api/v1/jobs/{id}/files/{path}"]) == {"get", "put", "delete"}
    assert set(paths["/api/v1/jobs/{id}"]) == {"get", "patch", "delete"}


def test_openapi_tells_the_findings_of_checks_from_those_of_a_diagnosis(jobdeck):
    schemas = jobdeck.call("GET", "openapi.json")["components"]["schemas"]

    def fields_of(schema, field):
        name = schemas[schema]["properties"][field]["items"]["$ref"].rpartition("/")[2]
        return set(schemas[name]["properties"])

    assert fields_of("Findings", "items") == {"line", "option", "message", "fix"}
    assert {"obstacle", "advice"} <= fields_of("DiagnosisOut", "findings")
