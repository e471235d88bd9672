"""Stopping some tasks of an array on the built-in queue, as a user does it."""

from playwright.sync_api import expect

from tests.support.browser.chromium import sideways_overflow


def open_stop_dialog(page, menu):
    page.locator("summary", has_text=menu).click()
    page.get_by_role("button", name="Stop…").click()
    return page.get_by_role("dialog")


def test_search_tick_and_typed_tasks_stop_what_the_dialog_names(visit, portal):
    job = portal.api.new_job("#SBATCH --hold --array=1-12\ntrue", name="scan")
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    array = portal.api.wait_for_state(job, "held")["scheduler_id"]

    page = visit(f"active/?q={array}_5-6")
    page.get_by_label(f"Choose {array}", exact=True).check()
    dialog = open_stop_dialog(page, "Act on jobs")
    expect(dialog.locator("#affected-jobs")).to_have_text(f"Job {array} scan Held 2 tasks: 5-6")
    dialog.get_by_role("button", name="Stop 2 tasks").click()
    expect(dialog).to_contain_text("2 of 2 stopped.")
    dialog.get_by_role("button", name="Close").click()
    expect(page.get_by_text("No job matches these filters")).to_be_visible()

    page.get_by_label("Search").fill(f"{array}_1-3")
    page.get_by_role("link", name="3 of 12 tasks").click()
    page.get_by_role("link", name="Show all tasks").click()
    page.set_viewport_size({"width": 380, "height": 700})
    dialog = open_stop_dialog(page, "Act on tasks")
    dialog.get_by_role("textbox", name="Tasks").fill("6-8, 40")
    expect(dialog.locator("#affected-jobs")).to_have_text(f"Job {array} scan Held 2 tasks: 7-8")
    expect(dialog).to_contain_text("There is no such task in the queue.")
    assert sideways_overflow(page) == 0
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("2 of 4 stopped. 2 left alone.")
    expect(page.locator("#count-held")).to_have_text("Held 8")
    portal.api.call("POST", f"jobs/{job['id']}/stop")
