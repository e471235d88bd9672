"""The first page and the search box on a whole site, from a new user's first sign-in."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.apps import echo_app
from tests.support.browser.page_checks import PageChecker
from tests.support.browser.terminal_page import TerminalPage
from tests.support.servers.sshd import PASSWORDS


@pytest.fixture(scope="module")
def site(start_site, tmp_path_factory):
    templates = tmp_path_factory.mktemp("templates")
    echo_app.install(templates, "jupyter")  # It starts much sooner than the real one.
    env = {"JOBDECK_TEMPLATES_DIR": str(templates)}
    return start_site(
        asks="password", apps_host="*.apps.localhost", prefix="/jobdeck", workers=1, env=env
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).dblclick()


def take_the_three_ways_in(site, page):
    home = page.url
    press(page, "Open a notebook")
    expect(page.locator(".session")).to_have_count(1)
    page.goto(home)
    press(page, "Make a first job")
    expect(page.locator("#job-state")).to_contain_text("Not submitted")
    page.goto(home)
    press(page, "Open a terminal")
    terminal = TerminalPage(page).wait_for()
    assert terminal.ask("$USER") == "ada"
    api = site.api("ada")
    for route in ("jobs", "app-sessions", "terminals"):
        assert api.call("GET", route)["count"] == 1
    return terminal


def search_from_the_terminal(page, terminal):
    box = page.get_by_role("combobox")
    page.keyboard.type("echo /kept lost")
    for key in (*["ArrowLeft"] * 5, "Control+k", "Control+Shift+K"):
        page.keyboard.press(key)
    expect(box).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.type("-on\n")
    terminal.shows(re.compile(r"/kept-on\s*/kept-on"))

    page.keyboard.press("Control+Shift+K")
    page.keyboard.type("home\n")  # Enter comes before the results.


def watch_the_first_page(page, slurm, checker):
    expect(page.get_by_role("link", name="Open Jupyter")).to_be_visible()
    expect(page.locator("#under-way")).to_contain_text("Terminal")
    expect(page.locator("#free")).to_contain_text(re.compile(r"\d+ of \d+ cores"))
    slurm.sbatch("ada", "--job-name=mesh-test", "--output=/dev/null", "--wrap=exit 3")
    expect(page.locator("#ended")).to_contain_text(re.compile(r"mesh-test\s*Failed: exit code 3"))
    page.reload()
    checker.inspect("[aria-label='Fix mesh-test']")


def use_the_search(page, checker):
    box, chosen = page.get_by_role("combobox"), page.get_by_role("option", selected=True)
    held = []
    page.route("**/search/options/?q=hello", lambda route: held.append(route))
    page.keyboard.press("/")
    with page.expect_request("**/search/options/?q=hello"):
        box.fill("hello")
    with page.expect_event("requestfailed", lambda sent: sent.url.endswith("q=hello")):
        box.fill("mesh-t")
    held[0].abort()
    expect(chosen).to_contain_text("mesh-test")
    checker.inspect()

    page.keyboard.press("ArrowUp")
    expect(box).to_have_attribute("aria-activedescendant", "search-all")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/jobdeck/search/\?q=mesh-t$"))
    page.get_by_role("searchbox").fill("")
    page.keyboard.type("~/")
    checker.inspect("#found-places")

    page.get_by_role("link", name="Search", exact=True).click()
    box.fill("mesh-test")
    page.get_by_role("option", name="Failed").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("mesh-test")


def test_a_new_user_gets_in_sees_what_happened_and_finds_it_again(site, slurm, open_page):
    page = open_page(site.address, ignore_https_errors=True)
    page.get_by_label("User name").fill("ada")
    page.get_by_label("Password").fill(PASSWORDS["ada"])
    page.get_by_role("button", name="Sign in").click()
    checker = PageChecker(page)
    checker.inspect("#first-steps")

    terminal = take_the_three_ways_in(site, page)
    search_from_the_terminal(page, terminal)
    watch_the_first_page(page, slurm, checker)
    use_the_search(page, checker)

    assert not checker.faults, "\n".join(checker.faults)
    api = site.api("ada")
    for route in ("app-sessions", "terminals"):
        api.call("DELETE", f"{route}/{api.call('GET', route)['items'][0]['id']}")
