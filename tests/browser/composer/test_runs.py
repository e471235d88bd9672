"""A researcher tells two runs' code apart, and runs the earlier one again."""

from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.git_projects import GitProject
from tests.support.portals.personal import LOCAL_CONFIG

SCRIPT = """#!/bin/bash
#SBATCH -o train.log
command -v module && module load gcc/13
. ./model.sh
printf 'rate,loss\\n%s,0.25\\n' "$RATE" >loss.csv
echo '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40">' >plot.svg
echo '<path d="M0 0 90 40V0"/></svg>' >>plot.svg
"""


def test_note_files_comparison_and_running_again(start_portal, open_page):
    portal = start_portal(config=LOCAL_CONFIG)
    files = {"job.sh": SCRIPT, "model.sh": "RATE=0.01\n", ".gitignore": "*.log\n*.csv\n*.svg\n"}
    project = GitProject(portal.home / "proj", files)
    job = portal.api.call("POST", "jobs", json={"path": str(project.path), "in_place": True})
    page = open_page(portal.link)
    checker, dialog = PageChecker(page), page.get_by_role("dialog")
    for count, rate in enumerate(("0.02", "0.1"), start=1):
        project.write({"model.sh": f"RATE={rate}\n"})
        portal.api.call("POST", f"jobs/{job['id']}/submit")
        page.goto(f"{portal.address}/jobs/{job['id']}/runs/{count}/")
        expect(page.locator("#produced-files")).to_contain_text("loss.csv")

    page.get_by_role("button", name="Add a note").click()
    dialog.get_by_label("Note").fill("Ten times the rate")
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#run-note")).to_have_text("Ten times the rate")
    page.get_by_text("loss.csv", exact=True).click()
    expect(page.locator("#produced-files table")).to_contain_text("0.1")
    expect(page.get_by_alt_text("plot.svg")).to_have_js_property("naturalWidth", 90)
    checker.inspect("#run-code ins")

    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#code-difference del")).to_have_text("-RATE=0.02")
    expect(page.locator("#code-difference ins")).to_have_text("+RATE=0.1")

    page.locator("#side-by-side").get_by_role("link", name="Run 1").click()
    page.get_by_role("button", name="Run again as it was").click()
    expect(dialog).to_contain_text("Different now: model.sh")
    checker.inspect("dialog h2")
    dialog.get_by_role("button", name="Restore and submit").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("proj (as run 1)")
    expect(page.locator("#job-state")).to_contain_text("Completed")
    (restored,) = portal.home.glob("jobdeck/*/loss.csv")
    assert "0.02" in restored.read_text()
    assert project.status == [" M model.sh"]
    assert not checker.faults, "\n".join(checker.faults)
