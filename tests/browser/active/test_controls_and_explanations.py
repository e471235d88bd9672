"""Control and answers in the browser, on real Slurm."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import wait_for_refreshes
from tests.support.portals.personal import slurm_config

# Headless browsers show none, so what would be shown is noted.
NOTIFICATIONS = """
window.shown = [];
window.Notification = class {
    static permission = "default";
    static requestPermission() { this.permission = "granted"; }
    constructor(title) { shown.push(title); }
};
"""


@pytest.fixture(scope="module")
def portal_options(slurm):
    slurm.cancel_all()
    yield {"config": slurm_config(slurm)}
    slurm.cancel_all()


def act(page, control):
    page.locator("#control-menu summary").click()
    page.get_by_role("button", name=f"{control}…").click()
    return page.get_by_role("dialog")


def test_ticked_rows_a_group_of_held_jobs_and_a_typed_range(slurm, visit):
    later = ("--begin=now+1day", "--wrap", "true")
    first, second, _, last = (
        slurm.sbatch(user, *later) for user in ("root", "root", "ben", "root")
    )
    page = visit("active/?scope=all")
    for each in (first, second):
        page.get_by_label(f"Choose {each}", exact=True).check()
    wait_for_refreshes(page, "main > [data-live][hx-get='']")
    dialog = act(page, "Hold")
    dialog.get_by_role("button", name="Hold 2 jobs").click()
    expect(dialog).to_contain_text("2 of 2 held.")
    dialog.get_by_role("button", name="Close").click()
    expect(page.locator("[name=ticked]:checked")).to_have_count(0)

    expect(page.locator("#holds")).to_contain_text("Held 2")
    page.locator("#holds").get_by_role("button", name="Release all").click()
    dialog.get_by_role("button", name="Release 2 jobs").click()
    dialog.get_by_role("button", name="Close").click()
    expect(page.locator("#holds")).to_have_count(0)

    act(page, "Stop").get_by_label("Ids and ranges").fill(f"{second}-{last}")
    dialog.get_by_role("button", name="Stop 2 jobs").click()
    expect(dialog).to_contain_text("2 of 2 stopped.")
    assert len(slurm.run("root", "squeue", "--noheader", "--states=pending").splitlines()) == 2


def test_why_it_waits_then_why_it_failed_with_a_notification(slurm, portal, visit):
    job = portal.api.new_job("#SBATCH --hold\nnonesuch", name="benzene")
    page = visit(f"jobs/{job['id']}/")
    page.get_by_role("button", name="Ask the scheduler").click()
    expect(page.locator("#dry-run")).to_contain_text("It would be accepted")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator("#why-waiting")).to_contain_text("Its owner has held it.")

    page.evaluate(f"() => {{ {NOTIFICATIONS} }}")
    page.get_by_role("button", name="Tell me when it ends").click()
    expect(page.locator("[data-watched]")).to_have_attribute("aria-pressed", "true")
    page.locator("#why-waiting").get_by_role("button", name="Release").click()
    page.get_by_role("button", name="Release job").click()
    expect(page.locator("#why-failed")).to_contain_text("a command was not found")
    expect(page.locator("#last-errors")).to_contain_text("nonesuch: command not found")
    expect(page).to_have_title("✕ benzene: Failed, exit code 127")
    assert page.evaluate("shown") == ["benzene: Failed, exit code 127"]
