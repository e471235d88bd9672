"""Projects, the archive and the order of My Jobs."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.composer.models import Job, Project, Run


def listed(jobdeck, query=""):
    page = jobdeck.htmx.get(f"/jobs/?{query}")
    assert page.status_code == 200, page.text
    return re.findall(r'aria-label="Choose (?!all on)([^"]*)"', page.text)


def in_api(jobdeck, query=""):
    return [job["name"] for job in jobdeck.call("GET", f"jobs?{query}")["items"]]


def stored_job(jobdeck, name, state=None, scheduler_id="", **fields):
    job = Job.objects.create(owner=jobdeck.user, name=name, cluster="local", **fields)
    if state:
        job.current_run = Run.objects.create(
            job=job, number=1, state=state, scheduler_id=scheduler_id
        )
        job.save()
    return job


def test_new_jobs_and_copies_start_in_a_project_which_is_deleted_without_them(jobdeck):
    project = jobdeck.call("POST", "projects", {"name": " Benzene   <b> "})
    assert project["name"] == "Benzene <b>"
    first = jobdeck.new_job(name="first", project=project["id"])
    jobdeck.call("POST", "jobs", {"copy_of": first.pk, "name": "copy"})
    jobdeck.call("POST", "jobs", {"copy_of": first.pk, "name": "apart", "project": None})
    form = {"template": "hello", "name": "page", "cluster": "local", "project": project["id"]}
    jobdeck.htmx.post("/jobs/new/", form)

    inside = f"project={project['id']}"
    assert listed(jobdeck, inside) == in_api(jobdeck, inside) == ["page", "copy", "first"]
    assert listed(jobdeck, "project=none") == in_api(jobdeck, "project=none") == ["apart"]
    assert "in Benzene <b>" in jobdeck.read(f"/jobs/{first.pk}/")
    assert "Benzene <b> Jobs 3" in jobdeck.read("/jobs/projects/")

    assert jobdeck.call("PATCH", f"jobs/{first.pk}", {"name": "one"})["project"] == project["id"]
    assert jobdeck.call("PATCH", f"jobs/{first.pk}", {"project": None})["project"] is None
    jobdeck.call("DELETE", f"projects/{project['id']}")
    assert len(listed(jobdeck, "project=none")) == 4
    assert jobdeck.browser.get(f"/jobs/?{inside}").status_code == 404
    assert "no such project" in jobdeck.htmx.post("/jobs/new/", form).text
    gone = {"project": project["id"]}
    assert jobdeck.request("PATCH", f"jobs/{first.pk}", gone).status_code == 404
    assert jobdeck.request("POST", "jobs", {"template": "hello", **gone}).status_code == 404
    assert Job.objects.count() == 4


def test_job_in_an_existing_directory_starts_in_the_project(jobdeck, tmp_path):
    project = jobdeck.call("POST", "projects", {"name": "p"})["id"]
    (tmp_path / "job.sh").write_text("#!/bin/bash\n")
    form = {"path": tmp_path / "job.sh", "cluster": "local", "way": "in-place"}
    jobdeck.htmx.post(f"/jobs/new/from-directory/?project={project}", form)

    copy = jobdeck.call("POST", "jobs", {"copy_of": Job.objects.get().pk, "in_place": True})

    assert Job.objects.first().project_id == copy["project"] == project


def test_two_projects_cannot_have_one_name(jobdeck):
    first, second = (jobdeck.call("POST", "projects", {"name": name})["id"] for name in "Éb")

    assert jobdeck.request("POST", "projects", {"name": "é"}).status_code == 409
    assert jobdeck.htmx.post(f"/jobs/projects/{second}/rename/", {"name": "É"}).status_code == 409
    assert jobdeck.call("PATCH", f"projects/{first}", {"name": "é"})["name"] == "é"


def test_archived_job_is_hidden_until_it_is_submitted(jobdeck):
    job = jobdeck.new_job(name="old")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"archived": True})

    assert listed(jobdeck) == in_api(jobdeck, "archived=false") == []
    assert "1 archived job is not listed" in jobdeck.read("/jobs/?q=old")
    assert listed(jobdeck, "archived=only") == listed(jobdeck, "archived=too") == ["old"]
    assert in_api(jobdeck) == in_api(jobdeck, "archived=true") == ["old"]

    assert jobdeck.call("POST", f"jobs/{job.pk}/submit")["archived"] is False
    assert listed(jobdeck) == ["old"]
    assert jobdeck.request("PATCH", f"jobs/{job.pk}", {"archived": True}).status_code == 409


def test_sorting(jobdeck):
    project = Project.objects.create(owner=jobdeck.user, name="p")
    stored_job(jobdeck, "b", "completed", "9")
    stored_job(jobdeck, "C", project=project)
    stored_job(jobdeck, "a", "failed", "10")
    orders = {"": "aCb", "name": "abC", "-name": "Cba", "id": "baC", "-id": "abC"}
    orders |= {"state": "abC", "project": "Cab", "-project": "Cab", "updated": "bCa"}

    for sort, names in orders.items():
        assert listed(jobdeck, f"sort={sort}") == in_api(jobdeck, f"sort={sort}") == list(names)
    assert jobdeck.request("GET", "jobs?sort=owner").status_code == 422
    assert jobdeck.browser.get("/jobs/?sort=owner").status_code == 422


def test_queries_do_not_grow_with_the_rows(jobdeck):
    def queries_with(names):
        for name in names:
            project = Project.objects.create(owner=jobdeck.user, name=name)
            stored_job(jobdeck, name, "completed", "1", project=project, directory="/nonesuch")
        jobdeck.read("/jobs/projects/")
        jobdeck.work()
        with CaptureQueriesContext(connection) as queries:
            jobdeck.read("/jobs/")
            jobdeck.read("/jobs/projects/")
        return len(queries)

    jobdeck.read("/jobs/")
    assert queries_with("a") == queries_with("bcdef")
