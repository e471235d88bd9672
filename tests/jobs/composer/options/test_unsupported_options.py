"""What a request asks for is done or refused, and an option without effect is pointed out."""

import re

import pytest

from jobs.composer.models import Job
from tests.support.pages.forms import OpenForm
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG

OAKLEY = '[clusters.oakley]\nscheduler = "slurm"\nbin = "/nowhere"'
NOTICE = "lacks: Queue debug GPUs 2"


@pytest.fixture
def slurm_job(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + OAKLEY)
    job = jobdeck.new_job("true", cluster="oakley")
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": {"queue": "debug", "gpus": 2, "cores": 1}})
    return job


def refusal_of(response):
    assert response.status_code == 422, response.text
    return str(response.json()["detail"])


def test_option_that_the_scheduler_lacks_is_refused(jobdeck):
    job = jobdeck.new_job()
    before = jobdeck.show(job)

    answer = jobdeck.request("PATCH", f"jobs/{job.pk}", {"name": "New", "options": {"gpus": 1}})

    assert "has no option gpus" in refusal_of(answer)
    assert jobdeck.show(job) == before


def test_options_are_judged_by_the_cluster_that_the_job_moves_to(jobdeck, slurm_job):
    route, options = f"jobs/{slurm_job.pk}", {"queue": "debug"}

    answer = jobdeck.request("PATCH", route, {"cluster": "local", "options": options})

    assert "has no option queue" in refusal_of(answer)
    jobdeck.call("PATCH", route, {"cluster": "local", "options": {"queue": ""}})
    assert (
        jobdeck.call("PATCH", route, {"cluster": "oakley", "options": options})["cluster"]
        == "oakley"
    )


def test_moved_job_says_what_has_no_effect_and_can_be_edited_and_submitted(jobdeck, slurm_job):
    route, address = f"jobs/{slurm_job.pk}", page_of(slurm_job, "options/")
    tab = OpenForm(jobdeck.browser.get(address))
    assert NOTICE in words(jobdeck.htmx.post(address, tab.sent(cluster="local")))

    moved = jobdeck.call("PATCH", route, {"cluster": "local"})

    assert moved["unsupported_options"] == ["queue", "gpus"]
    assert NOTICE in jobdeck.read(page_of(slurm_job))
    assert jobdeck.call("PATCH", route, {"options": moved["options"]}) == moved
    jobdeck.htmx.post(f"{address}?save", OpenForm(jobdeck.browser.get(address)).sent(name="New"))
    ended = jobdeck.run(slurm_job)
    assert (ended.name, ended.state, ended.options.gpus) == ("New", "completed", 2)
    assert jobdeck.call("PATCH", route, {"options": {"gpus": None}})["unsupported_options"] == [
        "queue"
    ]


def test_copy_says_what_has_no_effect(jobdeck, slurm_job):
    assert "runs without" not in jobdeck.read(page_of(slurm_job, "copy/"))
    assert NOTICE in jobdeck.read(page_of(slurm_job, "copy/", cluster="local"))
    copy = jobdeck.call("POST", "jobs", {"copy_of": slurm_job.pk, "cluster": "local"})
    assert copy["unsupported_options"] == ["queue", "gpus"]


def test_template_says_what_has_no_effect(jobdeck):
    folder = jobdeck.home / "jobdeck/templates/big"
    folder.mkdir(parents=True)
    (folder / "manifest.yml").write_text("name: Big\noptions: {queue: debug, gpus: 2}\n")
    (folder / "job.sh").write_text("#!/bin/bash\ntrue\n")

    assert NOTICE in jobdeck.read("/jobs/new/?template=local:big")
    job = jobdeck.new_job(template="local:big")
    assert jobdeck.show(job)["unsupported_options"] == ["queue", "gpus"]


def test_fields_that_do_not_go_together_are_refused(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + '[clusters.scratch]\nscheduler = "local"')
    job = jobdeck.run(jobdeck.new_job("true", cluster="local"))
    key = job.current_run.entry_key

    for source in ({"template": "hello"}, {"entry": key}):
        answer = jobdeck.request("POST", "jobs", source | {"in_place": True})
        assert "in_place goes with path" in refusal_of(answer)
    answer = jobdeck.request("POST", "jobs", {"entry": key, "cluster": "scratch"})
    assert "on that entry's cluster, local" in refusal_of(answer)
    assert Job.objects.count() == 1
    jobdeck.call("POST", "jobs", {"entry": key, "cluster": "local", "in_place": False})


def test_change_that_would_change_nothing_or_something_else_is_refused(jobdeck):
    array = jobdeck.submit(jobdeck.new_job("#SBATCH --array=1-2\ntrue"))
    job, twice = jobdeck.new_job(), [{"job": array.pk}, {"job": array.pk, "after": "end"}]
    task = jobdeck.poll_until(lambda: jobdeck.call("GET", "history")["items"])[0]

    for body, message in [
        ({"starts_after": None}, "cannot be null"),
        ({"script": None}, "cannot be null"),
        ({"cluster": ""}, "at least 1 character"),
        ({"starts_after": twice}, "two conditions"),
        ({"starts_after": [{"entry": task["key"]}]}, "only for a whole array"),
        (b'{"name": "a", "name": "b"}', "given twice"),
    ]:
        assert message in refusal_of(jobdeck.request("PATCH", f"jobs/{job.pk}", body))


def test_submit_and_delete_refuse_what_they_would_not_read(jobdeck):
    job = jobdeck.new_job()

    for method, route, body, message in [
        ("POST", "/submit?onlyfailed=true", None, "takes chain, only_failed"),
        ("POST", "/submit", {"only_failed": True}, "takes no body"),
        ("DELETE", "?file=true", None, "no parameter “file”"),
        ("DELETE", "?files=false&files=true", None, "given twice"),
        ("DELETE", "", {"files": True}, "takes no body"),
    ]:
        assert message in refusal_of(jobdeck.request(method, f"jobs/{job.pk}{route}", body))
    assert jobdeck.show(job)["state"] == "draft"
    jobdeck.call("POST", f"jobs/{job.pk}/submit?chain=false", {})


def test_action_refuses_a_group_or_a_signal_that_it_would_not_use(jobdeck):
    for asked, message in [
        ({"filter": {"group": "group:chem"}}, "goes with the scope group"),
        ({"filter": {}, "signal": "USR1", "dry_run": True}, "goes with the action signal"),
    ]:
        assert message in refusal_of(jobdeck.request("POST", "actions", {"action": "stop"} | asked))


def test_every_route_that_changes_something_refuses_an_unknown_parameter(jobdeck):
    bodies = {
        "/jobs": {"template": "hello"},
        "/values": {"values": {}},
        "/actions": {"action": "stop", "keys": []},
        "/job-actions": {"action": "archive", "jobs": []},
        "/templates": {"job": 1, "name": "a"},
        "/projects": {"name": "a"},
        "/projects/{id}": {"name": "a"},
        "/runs/{number}": {"note": "a"},
        "/app-sessions": {"app": "jupyter"},
        "/file-tasks": {"action": "delete", "paths": ["a"]},
        "/fix": {"id": "x"},
        "/defaults": {"account": ""},
    }
    routes = [
        (method, path)
        for path, methods in jobdeck.call("GET", "openapi.json")["paths"].items()
        for method in methods.keys() - {"get", "head", "options"}
    ]

    for method, path in routes:
        route = re.sub(r"\{\w+\}", "1", path.replace("{action}", "stop")).removeprefix("/api/v1/")
        body = next((each for end, each in bodies.items() if path.endswith(end)), {})
        assert "no parameter “typo”" in refusal_of(
            jobdeck.request(method, f"{route}?typo" + "&path=a" * route.endswith("/file"), body)
        ), path
    assert len(routes) >= 14
