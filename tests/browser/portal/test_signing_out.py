"""A personal portal's tabs, when its session ends and begins again."""

import getpass

import pytest
from playwright.sync_api import expect

from tests.support.browser import tabs


@pytest.fixture
def way(portal):
    return tabs.Way(portal.address, lambda tab, _: tab.goto(portal.link), getpass.getuser())


@pytest.mark.long
def test_old_tabs_work_and_sign_out(way, blank_tab):
    tabs.check_old_tabs_work_and_sign_out(way, blank_tab)


def test_older_sign_in_page_goes_on_when_it_is_reloaded(way, open_page):
    older = open_page(f"{way.address}/tokens/")
    way.signed_in_tab(older, "/jobs/")
    older.reload()
    expect(older).to_have_url(f"{way.address}/tokens/")


def test_back_shows_nothing_after_signing_out(way, blank_tab):
    kept = way.signed_in_tab(blank_tab, "/jobs/")
    page = way.open(kept, "/tokens/")
    tabs.sign_out(page)
    page.go_back()
    expect(page.get_by_role("heading", name="Sign in with your link")).to_be_visible()

    # Playwright turns off the back/forward cache, so this is what a browser does on leaving it.
    restored = "dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))"
    assert kept.evaluate(f"() => {{ {restored}; return document.body.innerText }}") == ""
    expect(kept.get_by_role("heading", name="Sign in with your link")).to_be_visible()
