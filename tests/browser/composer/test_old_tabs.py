"""Forms that were left open, and conditions that are copied or lose their job, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.portals.personal import LOCAL_CONFIG


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG + '[clusters.other]\nscheduler = "local"\ntitle = "Other"'}


def shown(portal, job):
    return portal.api.call("GET", f"jobs/{job['id']}")


def change(portal, job, **fields):
    portal.api.call("PATCH", f"jobs/{job['id']}", json=fields)


def test_old_options_tab_asks_and_no_stray_key_or_click_answers(portal, visit, job):
    page = visit(f"jobs/{job['id']}/options/")
    change(portal, job, options={"cores": 3, "array": "1-12"})

    page.get_by_label("Cores").fill("2")
    expect(page.locator("#changed-elsewhere")).to_contain_text("Cores is now 3, and you have 2")
    with page.expect_response("**/options/?save"):
        page.keyboard.press("Enter")
    expect(page.locator("[data-question]")).to_be_focused()
    expect(page.get_by_role("button", name="Save with mine")).to_be_in_viewport()
    assert shown(portal, job)["options"]["cores"] == 3
    second_click = "new MouseEvent('click', {detail: 2, cancelable: true})"
    sends = f"(button) => button.dispatchEvent({second_click})"
    assert not page.get_by_role("button", name="Save with mine").evaluate(sends)
    inspector = PageChecker(page)
    inspector.inspect()
    assert not inspector.faults, "\n".join(inspector.faults)

    page.get_by_role("button", name="Save with mine").click()
    expect(page.get_by_text("The options were saved.")).to_be_visible()
    assert [shown(portal, job)["options"][name] for name in ("cores", "array")] == [2, "1-12"]


def test_copy_and_delete_say_what_becomes_of_a_condition(portal, visit, job):
    first = portal.api.new_job("true", name="first", cluster="local")
    change(portal, job, starts_after=[{"job": first["id"]}])
    page = visit(f"jobs/{job['id']}/")
    dialog = page.get_by_role("dialog")

    page.get_by_role("button", name="Copy Job").click()
    expect(dialog).to_contain_text("the copy starts after")
    dialog.get_by_label("Cluster").select_option(label="Other")
    expect(dialog).to_contain_text("On Other, the copy cannot keep this condition")
    dialog.get_by_role("button", name="Cancel").click()

    portal.api.call("DELETE", f"jobs/{first['id']}")
    expect(page.locator("#earlier-job-gone")).to_contain_text("“first” succeeds")
    page.get_by_role("button", name="Submit", exact=True).click()
    dialog.get_by_role("button", name="Submit anyway").click()
    assert portal.api.wait_for_state(job, "completed")["starts_after_gone"] == []
