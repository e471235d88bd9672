"""Naming a project finds its scripts, and a script in a subfolder can run at the project's top."""

import re
from pathlib import Path

import pytest

from jobs.composer.models import Job
from scheduler.workspace import script_search
from tests.support.portals.in_process import page_of, words
from tests.support.research_project import research_project

DIALOG = "/jobs/new/from-directory/"
JOB = "#!/bin/bash\n#SBATCH --time=5\n"


@pytest.fixture
def project(jobdeck):
    return research_project(jobdeck.home / "proj")


def scripts(jobdeck, path="proj", cluster="local"):
    return jobdeck.call("GET", f"clusters/{cluster}/scripts?path={path}")


def test_scripts_are_found_in_subfolders_with_those_for_the_scheduler_first(jobdeck, project):
    hidden = ("data/a.sh", "node_modules/a.sh", ".git/a.sh", "a/b/c/d/deep.sh", "notes.txt")
    project.write(dict.fromkeys(hidden, JOB))
    project.write(
        {"a/b/c/fit.py": JOB, "bin/-go now\n*": "#!/usr/bin/env bash\n", "old.PBS": "#PBS -N a"}
    )
    project.write({"main.py": "#!/usr/bin/python\n", "Makefile": "all:", "bin/tool": b"\x7fELF\0"})
    (project.path / "loop").symlink_to(".")

    found = scripts(jobdeck)

    assert [(each["path"], each["kind"]) for each in found["items"]] == [
        ("slurm/train.sbatch", "job"),
        ("slurm/prep.sbatch", "job"),
        ("a/b/c/fit.py", "job"),
        ("old.PBS", "other-scheduler"),
        ("setup.sh", "plain"),
        ("bin/-go now\n*", "plain"),
    ]
    assert (found["manifest"], found["parameters"][0]["name"]) == ("manifest.yml", "rate")
    assert not found["is_partial"]

    job = jobdeck.call("POST", "jobs", {"path": "proj", "in_place": True})
    page = jobdeck.browser.get(f"/jobs/{job['id']}/options/").text
    offered = re.search(r'(?s)id="script-choices".*?</datalist>', page)[0]
    assert ("slurm/prep.sbatch" in offered, ".env" in offered) == (True, False)


def test_htcondors_submit_files_and_dags_come_first_there(jobdeck, project):
    jobdeck.configure(f'[clusters.pool]\nscheduler = "htcondor"\nbin = "{jobdeck.root}"')
    project.write(
        {"manifest.yml": None, "c/a.sub": "executable = a\nqueue", "c/z.dag": "JOB A a.sub"}
    )

    found = scripts(jobdeck, cluster="pool")["items"]

    assert [each["path"] for each in found if each["kind"] == "job"] == ["c/z.dag", "c/a.sub"]


def test_search_of_a_large_directory_stops_and_says_so(jobdeck, project):
    for number in range(script_search.MAX_FOLDERS + 1):
        (project.path / f"slurm/case{number}").mkdir()

    found = scripts(jobdeck)

    assert (found["is_partial"], found["count"]) == (True, 3)


def test_script_that_is_named_by_its_path_is_offered_the_projects_top(jobdeck, project):
    form = {"path": "~/proj/slurm/prep.sbatch", "cluster": "local", "way": "in-place"}

    asked = jobdeck.htmx.post(DIALOG, form).text
    assert not Job.objects.exists()
    offered = re.findall(r'name="directory" value="([^"]*)" (checked)?', asked)
    assert offered == [(f"{project.path}/slurm", ""), (str(project.path), "checked")]
    assert scripts(jobdeck, form["path"])["directory"] == str(project.path)

    key = re.search(r'name="details_for" value="(\w+)"', asked)[1]
    jobdeck.htmx.post(DIALOG, form | {"details_for": key, "directory": project.path})
    job = jobdeck.run(Job.objects.get())
    assert job.script == "slurm/prep.sbatch"
    assert (project.path / "logs/prep.out").read_text() == f"{project.path}\n"

    # What was chosen for one path is not applied to the next.
    stale = {"path": "proj", "details_for": key, "directory": project.path, "script": "setup.sh"}
    response = jobdeck.htmx.post(DIALOG, form | stale)
    assert response.headers["HX-Redirect"] == page_of(Job.objects.get(name="Training"), "values/")


def test_api_runs_a_script_beside_it_unless_told_where(jobdeck, project):
    def create(**details):
        return jobdeck.request("POST", "jobs", {"in_place": True, **details})

    script = "proj/slurm/prep.sbatch"
    assert Path(create(path=script).json()["directory"]).name == "slurm"
    assert create(path=script, directory="~/proj").json()["script"] == "slurm/prep.sbatch"
    assert "is not within" in words(create(path=script, directory="proj/logs"))
    assert "is not a file" in words(create(path="proj", script="slurm"))
    assert "outside this directory" in words(create(path="proj/logs", script="../setup.sh"))
    assert "Values need a form" in words(create(path=script, values={"rate": 1}))
    assert "is not a number" in words(create(path="proj", values={"rate": "fast"}))
    assert Job.objects.count() == 2
