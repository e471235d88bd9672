"""What must hold for a browser's several tabs, in each way of signing in."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Page, expect

from tests.support.browser.chromium import type_script, wait_for_refreshes

LIVE = "main [data-live]"


@dataclass
class Way:
    """`sign_in` is given a tab that has just asked for a page while signed out, and a name."""

    address: str
    sign_in: Callable[[Page, str], None]
    user: str = "ada"

    def open(self, beside, path):
        tab = beside.context.new_page()
        tab.goto(self.address + path)
        return tab

    def signed_in_tab(self, beside, path, name=None):
        tab = self.open(beside, path)
        self.sign_in(tab, name or self.user)
        expect(tab.locator("#user-menu summary")).to_have_text(name or self.user)
        return tab


@pytest.fixture
def blank_tab(open_page):
    """An empty tab in a browser of its own, which accepts a site's certificate."""
    return open_page("about:blank", ignore_https_errors=True)


def has_session(tab):
    return any("jobdeck-session" in cookie["name"] for cookie in tab.context.cookies())


def end_session(tab):
    """As when its time is up: the browser drops that cookie and keeps the others."""
    for cookie in tab.context.cookies():
        if "jobdeck-session" in cookie["name"]:
            tab.context.clear_cookies(name=cookie["name"])


def sign_out(tab):
    tab.locator("#user-menu summary").click()
    with tab.expect_navigation() as navigation:
        tab.get_by_role("button", name="Sign out").click()
    assert navigation.value.status == 200
    assert "next" not in tab.url
    assert not has_session(tab)


def _editor_with_unsaved_text(way, blank_tab):
    editor = way.signed_in_tab(blank_tab, "/jobs/new/")
    if not editor.url.endswith("/new/"):  # a personal portal's link leads to the first page
        editor.goto(f"{way.address}/jobs/new/")
    editor.get_by_role("button", name="Create New Job").click()
    editor.get_by_role("link", name="Edit Files").click()
    type_script(editor, "echo typed before\n")
    return editor


def _check_that_it_saves(editor):
    with editor.expect_response(lambda answer: answer.request.method == "PUT") as saving:
        editor.get_by_role("button", name="Save", exact=True).click()
    assert (saving.value.status, saving.value.request.post_data) == (200, "echo typed before\n")
    expect(editor.locator("#save-state")).to_have_text("Saved")


def check_old_tabs_work_and_sign_out(way, blank_tab):
    editor = _editor_with_unsaved_text(way, blank_tab)
    expired = way.open(blank_tab, "/tokens/")
    end_session(blank_tab)
    sign_out(expired)

    way.signed_in_tab(blank_tab, "/jobs/").close()
    _check_that_it_saves(editor)

    _send_sign_out_from_a_sibling(way, blank_tab)
    stored = editor.evaluate("Object.keys({ ...localStorage, ...sessionStorage })")
    assert set(stored) <= {"htmx-current-path-for-history"}
    assert way.open(blank_tab, "/tokens/").url == f"{way.address}/tokens/"
    sign_out(editor)


def _send_sign_out_from_a_sibling(way, tab):
    """Another port is the same site, as a sibling host is. Playwright itself serves the page."""
    own = urlsplit(way.address)
    sibling = f"{own.scheme}://{own.hostname}:{own.port + 1}/"
    form = f'<form method="post" action="{way.address}/sign-out/"><button>Go</button></form>'
    tab.route(f"{sibling}**", lambda route: route.fulfill(content_type="text/html", body=form))
    tab.goto(sibling)
    tab.unroute_all()
    with tab.expect_navigation() as navigation:
        tab.get_by_role("button").click()
    sent = navigation.value.request.all_headers()
    assert (sent["sec-fetch-site"], "jobdeck-session" in sent["cookie"]) == ("same-site", True)
    assert navigation.value.status == 403
    assert has_session(tab)


def check_tab_stops_for_another_user(way, blank_tab, other):
    editor = _editor_with_unsaved_text(way, blank_tab)
    tokens = way.open(blank_tab, "/tokens/")
    tokens.get_by_role("button", name="New token").click()
    tokens.get_by_label("Name").fill("from the old tab")
    tokens.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    end_session(blank_tab)
    others = way.signed_in_tab(blank_tab, "/tokens/", other)

    tokens.get_by_role("button", name="Make token").click()
    expect(tokens.get_by_text("Another user has signed in")).to_have_count(1)
    expect(tokens.get_by_role("button", name="Reload")).to_be_focused()
    others.reload()
    expect(others.locator("main")).not_to_contain_text("from the old tab")

    editor.get_by_role("button", name="Save", exact=True).click()
    expect(editor.locator("#toasts")).to_contain_text("The file was not saved")
    upload = {"name": "late.txt", "mimeType": "text/plain", "buffer": b"late"}
    with editor.expect_response("**/taken/**") as refusal:
        editor.locator("#pick-files").set_input_files(upload)
    assert refusal.value.status == 412

    asked = []
    tokens.on("request", lambda sent: asked.append(sent.url))
    tokens.evaluate("delete document.hidden")
    wait_for_refreshes(others, LIVE)  # by when the stopped tab would have asked too
    assert not asked
    tokens.get_by_role("button", name="Reload").click()
    expect(tokens.locator("#user-menu summary")).to_have_text(other)

    sign_out(tokens)
    others.close()
    way.signed_in_tab(blank_tab, "/jobs/")
    _check_that_it_saves(editor)
    expect(editor.locator("#connection")).to_be_empty()
