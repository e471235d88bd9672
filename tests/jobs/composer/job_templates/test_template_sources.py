"""Finding templates, and the folders in which a group shares them."""

import threading
from pathlib import Path

import pytest
from django.urls import reverse

from jobs.composer.job_templates import catalog, manifests
from jobs.composer.models import SharedFolder
from tests.support.portals.in_process import page_of, words


@pytest.fixture
def shared(jobdeck):
    folder = jobdeck.root / "chem group"
    for name, manifest in {"opt": "name: Géométrie\ncategory: chemistry", "bad": "a: ["}.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "manifest.yml").write_text(manifest)
        (folder / name / "job.sh").write_text("#!/bin/bash\necho shared\n")
    return folder


def add(jobdeck, path):
    return jobdeck.htmx.post("/jobs/new/shared/", {"cluster": "local", "path": str(path)})


def found(jobdeck, query):
    return {each["name"]: each for each in jobdeck.call("GET", f"templates?{query}")["items"]}


def test_search_and_categories(jobdeck, shared):
    add(jobdeck, shared)

    assert list(found(jobdeck, "category=CHEMISTRY")) == ["Géométrie", "Reaction rates"]
    assert list(found(jobdeck, "q=constant+ARRHENIUS")) == ["Reaction rates"]
    assert list(found(jobdeck, "q=GÉOM&category=chemistry")) == ["Géométrie"]
    assert jobdeck.browser.get("/jobs/new/").text.count('id="category-chemistry"') == 1
    assert "No template matches" in jobdeck.read("/jobs/new/?q=nothing+like+it")


def test_shared_folder_is_used_added_to_and_forgotten(jobdeck, shared):
    add(jobdeck, shared)
    offered = found(jobdeck, "")
    assert "manifest.yml" in offered["bad"]["problem"]
    job = jobdeck.new_job(template=offered["Géométrie"]["id"])
    assert Path(job.directory, "job.sh").read_text().endswith("echo shared\n")

    folder = SharedFolder.objects.get()
    jobdeck.htmx.post(
        page_of(job, "save-as-template/"), {"name": "Ours", "shelf_id": folder.source_id}
    )
    assert found(jobdeck, "q=ours")["Ours"]["origin"] == "group"

    jobdeck.htmx.post(f"/jobs/new/shared/{folder.pk}/forget/")
    assert "Géométrie" not in found(jobdeck, "")
    assert len(list(shared.iterdir())) == 3


def test_shared_folder_that_has_gone_hides_no_other_template(jobdeck, shared):
    add(jobdeck, shared)
    shared.rename(jobdeck.root / "moved")

    page = jobdeck.read("/jobs/new/")

    assert f"The shared folder {shared} on" in page
    assert "Reaction rates" in page


def test_template_that_hangs_hides_no_other(jobdeck, shared, monkeypatch):
    add(jobdeck, shared)
    read, let_go = manifests.read, threading.Event()

    def hang_on_bad(folder, file_name):
        if folder.root.endswith("/bad"):
            let_go.wait(60)
        return read(folder, file_name)

    monkeypatch.setattr(manifests, "read", hang_on_bad)
    offered = found(jobdeck, "")
    let_go.set()

    assert offered["bad"]["problem"] == catalog.TIMED_OUT
    assert not offered["Géométrie"]["problem"]


@pytest.mark.parametrize(
    ("below", "message"),
    [("opt", "is one template"), ("opt/job.sh", "is not a directory"), ("none", "does not exist")],
)
def test_wrong_folder_is_refused(jobdeck, shared, below, message):
    (shared / "opt/manifest.yml").rename(shared / "opt/manifest.yaml")
    assert message in words(add(jobdeck, shared / below))
    assert not SharedFolder.objects.exists()


def test_only_a_directory_with_a_manifest_is_deleted_from_a_shared_folder(jobdeck, shared):
    (shared / "thesis").mkdir()
    add(jobdeck, shared)
    offered = found(jobdeck, "")

    def delete(name):
        return jobdeck.htmx.post(reverse("composer:delete-template", args=[offered[name]["id"]]))

    assert "may be more than a template" in words(delete("thesis"))
    delete("Géométrie")
    assert sorted(each.name for each in shared.iterdir()) == ["bad", "thesis"]
