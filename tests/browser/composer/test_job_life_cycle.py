"""What Jobdeck is for, from beginning to end."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import type_script
from tests.support.portals.personal import LOCAL_CONFIG, slurm_config

SCRIPT = """#!/bin/bash
#SBATCH --time=5
echo "first line at 温度, limit $(basename "$0")"
echo "a complaint" >&2
until [ -e released ]; do sleep 0.1; done
echo "last line"
"""


@pytest.mark.parametrize("cluster", [pytest.param("local", marks=pytest.mark.long), "slurm"])
def test_template_to_deleted_job(cluster, request, start_portal, open_page):
    config = LOCAL_CONFIG if cluster == "local" else slurm_config(request.getfixturevalue("slurm"))
    portal = start_portal(config=config)
    page = open_page(portal.link)
    state, dialog = page.locator("#job-state"), page.get_by_role("dialog")

    page.get_by_role("link", name="My Jobs").click()
    page.get_by_role("link", name="Choose a template").click()
    page.get_by_label("Name").fill("Müller's run")
    page.get_by_role("button", name="Create New Job").click()
    expect(state).to_contain_text("Not submitted")
    directory = Path(page.locator("#job-facts code").inner_text())

    page.get_by_role("link", name="Edit Files").click()
    type_script(page, SCRIPT)
    page.keyboard.press("Control+s")
    expect(page.locator("#save-state")).to_have_text("Saved")
    assert (directory / "job.sh").read_text() == SCRIPT

    page.get_by_role("link", name="Job Options").click()
    expect(page.locator("#option-time_limit")).to_contain_text("The script asks for --time=5")
    page.get_by_label("Time limit").fill("10m")
    expect(page.locator("#command")).to_contain_text(re.compile(r"--time=(0-)?(00:)?10\b"))
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_text("The options were saved.")).to_be_visible()

    page.get_by_role("button", name="Submit").click()
    expect(state).to_contain_text("Running")
    expect(state).to_contain_text("/ 10m")
    expect(page.locator("#pane-output")).to_contain_text("first line at 温度")
    expect(page.locator(".log", has_text="a complaint")).to_be_visible()
    expect(page.locator("#pane-output")).not_to_contain_text("last line")
    (directory / "released").touch()
    expect(page.locator("#pane-output")).to_contain_text("last line")
    expect(state).to_contain_text("Completed")

    (directory / "released").unlink()
    page.get_by_role("button", name="Copy Job").click()
    dialog.get_by_role("button", name="Create New Job").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Müller's run (copy)")
    copied = Path(page.locator("#job-facts code").inner_text())
    assert sorted(path.name for path in copied.iterdir()) == [".jobdeck", "job.sh"]

    page.get_by_role("button", name="Submit").click()
    expect(state).to_contain_text("Running")
    page.get_by_role("button", name="Stop").click()
    dialog.get_by_role("button", name="Stop job").click()
    expect(state).to_contain_text("Cancelled")

    page.get_by_role("button", name="Delete").click()
    dialog.get_by_label("Delete its files too").check()
    dialog.get_by_role("button", name="Delete job").click()
    expect(page.locator("#jobs tbody a")).to_have_text(["Müller's run"])
    assert not copied.exists()
    assert directory.exists()
