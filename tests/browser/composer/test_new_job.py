"""The ways to make a job, and one's own templates."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG, "env": {"JOBDECK_COPY_LIMIT": "1 MiB"}}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "benzene"
    folder.mkdir()
    (folder / "run.sh").write_text("#!/bin/bash\necho benzene\n")
    return folder


def directory_of(page):
    return Path(page.locator("#job-facts code").inner_text())


def new_job(page, way):
    page.locator("summary", has_text="New Job").click()
    page.get_by_role("button", name=way).click()
    return page.get_by_role("dialog")


def test_gallery_suits_the_cluster_and_keeps_a_typed_name(slurm, start_portal, open_page):
    portal = start_portal(config=LOCAL_CONFIG + slurm_config(slurm))
    page = open_page(portal.link)
    page.goto(f"{portal.address}/jobs/new/?cluster=local")
    name, several = page.get_by_label("Name"), page.get_by_role("link", name="Several nodes")
    expect(several).to_have_count(0)
    page.get_by_role("link", name="Python program").click()
    expect(page.get_by_label("Files")).to_contain_text("main.py")
    expect(name).to_have_value("Python program")

    name.fill("my own name")
    page.get_by_label("Cluster").select_option("Oakley")
    several.click()
    expect(page.locator("#template-script")).to_contain_text("srun")
    expect(name).to_have_value("my own name")
    page.get_by_role("button", name="Create New Job").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("my own name")
    expect(page.locator("#job-place")).to_have_text("for Oakley")
    assert "srun" in (directory_of(page) / "job.sh").read_text()


def test_job_is_not_made_from_the_template_that_is_being_left(visit):
    page = visit("jobs/new/")
    page.route("**/?template=*", lambda route: None)  # which is never let through
    page.get_by_role("link", name="Python program").click()
    page.get_by_role("button", name="Create New Job").click()
    expect(page.get_by_text("Your choice is still loading.")).to_be_visible()


def test_from_an_earlier_job(visit, portal):
    portal.api.new_job("echo the original", name="toluene")
    portal.api.new_job(name="something else")
    page = visit("jobs/")
    dialog = new_job(page, "From an earlier job")
    dialog.get_by_label("Search your jobs").fill("tolu")
    expect(dialog.locator("#job-choices .clipped")).to_have_text(["toluene"])
    dialog.get_by_role("button", name="toluene").click()
    dialog.get_by_role("button", name="Create New Job").click()
    expect(page.locator("#next-script")).to_contain_text("echo the original")
    page.get_by_role("link", name="My Jobs").click()
    expect(page.locator("td.column-name").first).to_have_text("toluene (copy)")


def test_from_a_directory_after_a_slip(visit, project):
    page = visit("jobs/")
    dialog = new_job(page, "From a directory")
    path = dialog.get_by_label("Directory", exact=True)
    path.fill(f"{project}-typo")
    path.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("benzene-typo")
    path.fill(str(project))
    path.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("benzene")
    expect(page.locator("#next-script")).to_contain_text("echo benzene")
    assert directory_of(page) != project


def test_too_large_directory_is_offered_to_run_where_it_is(visit, project):
    (project / "trajectory").write_bytes(bytes(2 * 1024**2))
    page = visit("jobs/")
    dialog = new_job(page, "From a directory")
    dialog.get_by_label("Directory", exact=True).fill(str(project))
    dialog.get_by_role("button", name="Create New Job").click()
    expect(dialog.get_by_role("alert")).to_contain_text("1 MiB")
    dialog.get_by_role("button", name="Run it where it is").click()
    assert directory_of(page) == project

    page.get_by_role("button", name="Delete").click()
    expect(dialog).to_contain_text("so the files there stay")


def test_enter_does_not_take_the_offer_for_another_directory(visit, project):
    page = visit("jobs/")
    dialog = new_job(page, "From a directory")
    path = dialog.get_by_label("Directory", exact=True)
    path.fill("~")
    path.press("Enter")
    expect(dialog.get_by_role("button", name="Run it where it is")).to_be_visible()
    path.fill(str(project))
    path.press("Enter")
    assert directory_of(page) != project


def test_own_template_is_saved_edited_used_and_deleted(visit, job):
    page = visit(f"jobs/{job['id']}/")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Save as Template").click()
    dialog.get_by_label("Name").fill("DFT <b>single point</b>")
    dialog.get_by_label("Notes").fill("Uses **B3LYP** and <i>no HTML</i>.")
    dialog.get_by_role("button", name="Save template").click()
    expect(page.locator("#template-notes strong")).to_have_text("B3LYP")
    expect(page.locator("#template-notes")).to_contain_text("<i>no HTML</i>")

    page.get_by_role("link", name="Edit template").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("DFT <b>single point</b>")
    type_script(page, "#!/bin/bash\necho from my template\n")
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")
    page.get_by_role("button", name="Name and notes").click()
    dialog.get_by_label("Name").fill("Single point")
    dialog.get_by_role("button", name="Save template").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Single point")

    page.get_by_role("link", name="New Job from it").click()
    page.get_by_role("button", name="Create New Job").click()
    expect(page.locator("#next-script")).to_contain_text("echo from my template")

    page.go_back()
    page.get_by_role("button", name="Delete template").click()
    dialog.get_by_role("button", name="Delete template").click()
    expect(page.get_by_text("The template “Single point” was deleted.")).to_be_visible()
    expect(page.get_by_role("link", name="Single point")).to_have_count(0)
