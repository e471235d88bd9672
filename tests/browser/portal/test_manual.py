"""A user opens the manual from the Help menu, and searches it."""

from playwright.sync_api import expect

from tests.support.session.requirements import need_built_manual


def test_help_opens_the_page_for_the_screen_and_searches(portal, visit):
    need_built_manual()
    page = visit("active/", color_scheme="dark")
    errors, requests = [], []
    page.context.on("console", lambda message: message.type == "error" and errors.append(message))
    page.context.on("request", lambda request: requests.append(request.url))

    page.locator("#help-menu summary").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="About this page").click()
    manual = opened.value
    manual.wait_for_load_state()
    expect(manual.get_by_role("heading", level=1)).to_contain_text("Find jobs")
    expect(manual.locator("body")).to_have_attribute("data-md-color-scheme", "slate")

    manual.get_by_role("textbox", name="Search").press_sequentially("--heartbeat")
    manual.locator(".md-search-result").get_by_text("Monitor a site", exact=True).click()
    expect(manual.get_by_role("heading", level=1)).to_contain_text("Monitor a site")

    assert errors == []
    assert [url for url in requests if not url.startswith(f"{portal.address}/")] == []
    manual.get_by_role("link", name="Back to Jobdeck").click()
    expect(manual).to_have_url(f"{portal.address}/")
