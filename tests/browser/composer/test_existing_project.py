"""A git project goes from its path to a plotted sweep, and stays as it was."""

from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.research_project import research_project


def test_project_is_swept_where_it_is_and_its_results_are_plotted(visit, tmp_path):
    project = research_project(tmp_path / "proj")
    page = visit("jobs/")
    checker, dialog = PageChecker(page), page.get_by_role("dialog")
    page.locator("summary", has_text="New Job").click()
    page.get_by_role("button", name="From a directory").click()
    dialog.get_by_label("Directory", exact=True).fill(str(project.path))
    expect(dialog.get_by_label("slurm/train.sbatch")).to_be_checked()
    expect(dialog.get_by_label("A Python or conda environment")).not_to_be_checked()
    checker.inspect("#manifest-found", ".saved-files ul")
    dialog.get_by_label("Run it where it is").check()
    expect(dialog.locator(".saved-files")).to_have_count(0)
    dialog.get_by_role("button", name="Create New Job").click()

    page.get_by_label("Learning rate").fill("1e-3 to 1e-1 log 3")
    expect(page.locator("#outcome")).to_contain_text("A sweep of 3 tasks")
    page.locator("input[type=file][data-into]").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": b"1"}
    )
    page.get_by_role("button", name="Save values").click()
    expect(page.locator("#sweep")).to_be_visible()
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator("#job-state")).to_contain_text("3 of 3")
    expect(page.locator("#plot-drawing .point")).to_have_count(3)
    expect(page.get_by_label("X scale")).to_have_value("log")

    loss = page.get_by_role("columnheader", name="loss")
    for direction in ("ascending", "descending"):
        loss.get_by_role("link").click()
        expect(loss).to_have_attribute("aria-sort", direction)
    page.get_by_label("Y axis").select_option("size")
    expect(page.locator("#plot-drawing .ytitle")).to_have_text("size")
    page.reload()
    expect(page.locator("#plot-drawing .ytitle")).to_have_text("size")
    expect(page.locator("#sweep td.value")).to_have_text(["0.1", "0.01", "0.001"])
    checker.inspect("#plot-summary")

    page.get_by_role("button", name="Copy Job").click()
    dialog.get_by_label("Copy the files").check()
    checker.inspect(".saved-files ul")
    assert (project.status, checker.faults) == ([], [])
