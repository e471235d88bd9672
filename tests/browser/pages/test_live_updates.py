"""Pages update themselves, take nothing away as they do, and say when they cannot."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import select_text, selected_text, wait_for_refreshes
from tests.support.portals.personal import LOCAL_CONFIG

REGION = "main > [data-live][hx-get='']"


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG + "poll_seconds = 1\n"}


@pytest.fixture
def submit(portal):
    """Takes a name, and starts a job that runs until the test ends."""
    jobs = []

    def start(name):
        jobs.append(portal.api.new_job("sleep 900", name=name))
        portal.api.call("POST", f"jobs/{jobs[-1]['id']}/submit")
        return portal.api.wait_for_state(jobs[-1], "running")

    yield start
    for job in jobs:
        portal.api.post(f"jobs/{job['id']}/stop")
    for job in jobs:
        portal.api.wait_for_state(job, "cancelled")


def test_update_keeps_typed_text_caret_and_open_row(visit, submit):
    first = submit("benzene-1")
    page = visit("active/")
    search = page.get_by_label("Search")
    search.fill("bene")
    expect(page.get_by_text("No job matches")).to_be_visible()
    search.press("ArrowLeft")
    search.press("ArrowLeft")
    wait_for_refreshes(page, REGION)
    page.keyboard.type("nze")
    expect(search).to_have_value("benzene")

    page.get_by_label(f"Details of job {first['scheduler_id']}").click()
    expect(page.locator(".opened")).to_be_visible()
    stop = page.get_by_role("button", name="Stop")
    stop.focus()
    submit("benzene-2")
    expect(page.locator("td.column-name")).to_have_text(["benzene-2", "benzene-1"])
    expect(page.locator(".is-open .column-name")).to_have_text("benzene-1")
    expect(stop).to_be_focused()
    expect(search).to_have_value("benzene")


def test_update_keeps_the_selection_and_what_is_in_view(visit, submit):
    first = submit("water-1")
    page = visit("active/?q=water", viewport={"width": 1280, "height": 200})
    page.get_by_label(f"Details of job {first['scheduler_id']}").click()
    path = page.locator(".opened code")
    path.scroll_into_view_if_needed()
    select_text(path)
    top = path.bounding_box()["y"]

    submit("water-2")
    expect(page.locator("td.column-name")).to_have_count(2)
    assert selected_text(page) == first["directory"]
    assert path.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_row_that_changes_place_keeps_focus_and_selection(visit, portal):
    older = portal.api.new_job("true", name="moving older")
    portal.api.new_job(name="moving newer")
    page = visit("jobs/?q=moving")
    link = page.get_by_role("link", name="moving older")
    link.focus()
    select_text(link)

    portal.api.run(older)
    expect(page.locator("td.column-name")).to_have_text(["moving older", "moving newer"])
    expect(link).to_be_focused()
    assert selected_text(page) == "moving older"


def test_hidden_tab_stops_asking(visit):
    page = visit("jobs/")
    page.clock.install()
    page.reload()
    page.evaluate(
        """() => {
            Object.defineProperty(document, "hidden", { value: true, configurable: true });
            window.asked = 0;
            document.addEventListener("htmx:beforeSend", () => (window.asked += 1));
        }"""
    )
    page.clock.run_for(30_000)
    assert page.evaluate("asked") == 0
    page.evaluate("delete document.hidden")
    page.clock.run_for(5_000)
    assert page.evaluate("asked") > 0


def test_expired_sign_in_is_said_once_and_the_page_carries_on(visit, portal, job):
    page = visit(f"jobs/{job['id']}/")  # which has several live regions
    expect(page.locator("#next-script")).to_contain_text("echo hello")
    page.context.clear_cookies()
    wait_for_refreshes(page, REGION)
    expect(page.get_by_text("Your sign-in has expired")).to_have_count(1)
    expect(page.locator("#job-facts")).to_be_visible()

    page.context.new_page().goto(portal.link)
    expect(page.locator("#connection")).to_be_empty()
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#job-state")).to_contain_text("Completed")


def test_lost_server_is_said_once_and_the_page_carries_on(visit, portal, job):
    page = visit("jobs/")
    row = page.locator(f"#job-{job['id']}")
    portal.stop()
    try:
        wait_for_refreshes(page, REGION, count=2)
        expect(page.get_by_text("Jobdeck does not answer")).to_have_count(1)
        expect(row).to_contain_text("Not submitted")
    finally:
        portal.start()
    portal.api.run(job)
    expect(row).to_contain_text("Completed")
    expect(page.locator("#connection")).to_be_empty()


def test_part_that_failed_to_load_is_asked_for_again(visit, portal, job):
    page = visit("jobs/")
    page.route("**/script/", lambda route: route.abort(), times=1)
    page.goto(f"{portal.address}/jobs/{job['id']}/")
    expect(page.locator("#next-script")).to_contain_text("echo hello")
    expect(page.locator("#connection")).to_be_empty()
