"""A copy shows what it will take, takes what was chosen, and leaves out environments."""

import html
import re
from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.pages.save_dialog import posted_by
from tests.support.portals.in_process import page_of, words
from tests.support.research_project import research_project

USUAL = {".env", ".git", ".gitignore", "logs", "manifest.yml", "results", "setup.sh", "slurm"}


@pytest.fixture
def project(jobdeck):
    project = research_project(jobdeck.home / "proj")
    project.write({"slurm/conda/conda-meta/history": ""})
    return project


@pytest.fixture
def job(jobdeck, project):
    return Job.objects.get(
        pk=jobdeck.call("POST", "jobs", {"path": "proj", "in_place": True})["id"]
    )


def top_of(directory):
    return {each.name for each in Path(directory).iterdir()} - {".jobdeck", "jobdeck-files"}


def ticks(listing, **clicked):
    key = re.search(r'name="files_for" value="(\w+)"', listing.text)[1]
    return posted_by(listing, **clicked) | {"files_for": key}


def test_api_shows_sizes_and_leaves_out_environments_unless_they_are_included(jobdeck, job):
    for route in (f"jobs/{job.pk}/copy-preview?", "clusters/local/copy-preview?path=proj&"):
        listed = {each["path"]: each for each in jobdeck.call("GET", route)["items"]}
        assert (listed["env"]["files"], listed["env"]["size"]) == (2, 21)
        assert listed["slurm/conda"]["left_out"] == "A Python or conda environment"
        assert [name for name in listed if listed[name]["required"]] == ["manifest.yml", "slurm"]
        assert jobdeck.call("GET", f"{route}folder=results")["items"][0]["size"] == 7

    for source in ({"copy_of": job.pk}, {"path": "proj"}):
        usual = jobdeck.call("POST", "jobs", source)
        assert (top_of(usual["directory"]), usual["left_out"]) == (USUAL, ["env", "slurm/conda"])
        choice = {"include": ["env/"], "leave_out": [".git", "results/paper.txt"]}
        chosen = jobdeck.call("POST", "jobs", source | choice)
        assert top_of(chosen["directory"]) == USUAL - {".git"} | {"env"}
        assert Path(chosen["directory"], "env/bin/activate.sh").exists()
        assert not top_of(Path(chosen["directory"], "results"))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"leave_out": ["slurm"]}, "the job needs it"),
        ({"leave_out": ["reslts"]}, "is not among the files"),
        ({"include": ["../other"]}, "outside this directory"),
        ({"include": ["env"], "in_place": True}, "go with a copy"),
    ],
)
def test_wrong_choice_makes_no_job(jobdeck, project, choice, message):
    assert message in words(jobdeck.request("POST", "jobs", {"path": "proj", **choice}))
    assert not Job.objects.exists()


def test_directory_that_is_too_large_is_copied_without_what_is_unticked(jobdeck, project):
    with (project.path / "trajectory").open("wb") as sparse:
        sparse.truncate(100 * 1024**3)
    form = {"path": "proj", "cluster": "local", "way": "copy"}
    details = jobdeck.htmx.get("/jobs/new/from-directory/details/", form).text
    listing = jobdeck.htmx.get(html.unescape(re.search(r'hx-get="([^"]*)"', details)[1]))
    assert "trajectory 100 GiB" in words(listing)
    assert "env/ A Python or conda environment 2 files" in words(listing)

    def create(**fields):
        return jobdeck.htmx.post("/jobs/new/from-directory/", form | fields)

    assert "Untick some files." in words(create(**ticks(listing)))
    chosen = ticks(listing, untick=["trajectory"])
    assert "of another choice" in words(create(**chosen, path="proj/slurm"))
    create(**chosen)

    job = Job.objects.get()
    assert top_of(job.directory) == USUAL
    assert "The copy lacks env, slurm/conda" in words(
        jobdeck.htmx.get(page_of(job, "runs/"), headers={"HX-Request": ""})
    )


def test_copy_job_offers_the_same_directory_or_a_choice_of_files(jobdeck, job):
    assert 'value="in-place" checked' in jobdeck.htmx.get(page_of(job, "copy/")).text
    assert 'value="copy" checked' in jobdeck.htmx.get(page_of(jobdeck.new_job(), "copy/")).text
    listing = jobdeck.htmx.get(page_of(job, "copy/contents/"))

    def copy(name, **fields):
        jobdeck.htmx.post(page_of(job, "copy/"), {"name": name, "cluster": "local", **fields})
        return Job.objects.get(name=name)

    same = copy("Same", way="in-place")
    assert (same.directory, same.made_directories.count()) == (job.directory, 0)
    chosen = copy("Chosen", way="copy", **ticks(listing, tick=["env/"], untick=[".env"]))
    assert top_of(chosen.directory) == USUAL - {".env"} | {"env"}
