"""Job Options shows what the values will do while they are typed."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def job(portal):
    return portal.api.new_job("#SBATCH --time=00:05:00\necho hello")


@pytest.fixture
def page(visit, job):
    return visit(f"jobs/{job['id']}/options/", viewport={"width": 1280, "height": 720})


def saved_options(portal, job):
    return portal.api.call("GET", f"jobs/{job['id']}")["options"]


def test_preview_and_mistakes_follow_the_typing(page, portal, job):
    memory, command = page.get_by_label("Memory"), page.locator("#command")
    memory.fill("lots")
    expect(memory).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#option-memory .field-error")).to_contain_text("lots")
    expect(command).to_contain_text("Correct what is marked")
    expect(memory).to_be_focused()

    memory.fill("2G")
    page.get_by_label("Time limit").fill("1h")
    expect(command).to_contain_text("--mem=2")
    expect(page.locator("#option-time_limit")).to_contain_text("Overrides the script's --time=")
    expect(page.locator(".field-error")).to_have_count(0)
    expect(page.get_by_text("Unsaved changes.")).to_be_visible()
    assert saved_options(portal, job)["memory_bytes"] is None

    page.keyboard.press("Enter")
    expect(page.get_by_text("The options were saved.")).to_be_visible()
    assert saved_options(portal, job)["memory_bytes"] == 2 * 1024**3


def test_save_works_while_a_preview_is_on_its_way(page, portal, job):
    page.route("**/options/", lambda route: None, times=1)  # which is never let through
    with page.expect_request("**/options/"):
        page.get_by_label("Cores").fill("2")
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_text("The options were saved.")).to_be_visible()
    assert saved_options(portal, job)["cores"] == 2


def test_saving_a_mistake_leads_to_its_field(page):
    page.get_by_text("More options").click()
    page.get_by_label("Array range").fill("9-1")
    page.get_by_text("More options").click()
    page.get_by_role("button", name="Save options").click()
    expect(page.get_by_label("Array range")).to_be_focused()


def test_save_is_visible_and_flags_are_not_broken(page):
    page.get_by_text("More options").click()
    page.get_by_label("Further scheduler").fill("--comment=a-long-remark --output=a-long-name.log")
    expect(page.locator("#command")).to_contain_text("--output=a-long-name.log")
    page.get_by_label("Name", exact=True).focus()
    expect(page.get_by_role("button", name="Save options")).to_be_in_viewport(ratio=1)

    flags = page.locator(".word", has_text="--")
    assert len({flag.bounding_box()["height"] for flag in flags.all()}) == 1
