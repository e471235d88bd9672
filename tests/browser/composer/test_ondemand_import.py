"""From the notice on My Jobs to an imported job that runs again."""

import shutil

from playwright.sync_api import expect

from tests.jobs.composer.ondemand.job_composer import JobComposer
from tests.support.browser.chromium import sideways_overflow


def test_one_click_brings_jobs_and_templates(portal, visit):
    composer = JobComposer(portal.home)
    composer.add("benzene", "48213")
    composer.add("first try", staged_dir=None)
    shutil.rmtree(composer.add("mesh test"))
    composer.template("gaussian", "name: Gaussian")
    page = visit("jobs/", viewport={"width": 380, "height": 760})

    page.get_by_role("button", name="Import them").click()

    expect(page.locator("#summary")).to_contain_text("2 jobs imported. 1 left out.")
    expect(page.locator("#summary")).to_contain_text("1 template imported.")
    expect(page.locator("#notes")).to_contain_text("OnDemand has no directory for it.")
    assert not sideways_overflow(page)
    page.get_by_role("link", name="See your jobs").click()
    expect(page.get_by_role("row", name="benzene")).to_contain_text("Ended")
    page.get_by_text("New Job", exact=True).click()
    page.get_by_role("button", name="From Open OnDemand").click()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#summary")).to_contain_text("0 jobs imported. 2 had come before.")
    page.get_by_role("link", name="See your jobs").click()
    page.get_by_role("link", name="benzene").click()
    page.get_by_role("button", name="Submit again").click()
    expect(page.get_by_role("status").first).to_contain_text("Completed")
