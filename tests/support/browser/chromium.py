"""Chromium, driven by Playwright. An uncaught error or a policy violation fails the test."""

import asyncio
import re
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.session.requirements import need_program

QUIET = [
    "--disable-gpu",  # which would be emulated
    "--disable-software-rasterizer",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *localhost",
]

# Playwright is quicker than any user, and would press a button before its script has loaded.
# It does wait for what is disabled.
DISABLED_UNTIL_LOADED = """
new MutationObserver((_, observer) => {
    const html = document.documentElement;
    if (!html) return;
    observer.disconnect();
    html.ariaDisabled = "true";
    addEventListener("DOMContentLoaded", () => (html.ariaDisabled = null));
}).observe(document, { childList: true });
"""


@pytest.fixture(scope="session")
def playwright_and_loop():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield playwright, loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def playwright(playwright_and_loop):
    """Playwright, for the rest of a module.

    It marks its loop as running even between its calls, and Django refuses to use the database
    while a loop runs. So the mark is taken away when the module ends.
    """
    playwright, loop = playwright_and_loop
    asyncio._set_running_loop(loop)
    yield playwright
    asyncio._set_running_loop(None)


@cache
def launch_chromium(playwright):
    """Return the one Chromium of this process, which ends with Playwright."""
    # The shell has no browser window to build for each context, which halves a test's cost.
    program = shutil.which("chromium-headless-shell") or need_program("chromium")
    return playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def chromium(playwright):
    return launch_chromium(playwright)


@pytest.fixture(scope="module")
def browser(chromium):
    """The browser in which `open_page` opens pages. A module may choose another."""
    return chromium


@pytest.fixture
def open_page(browser, request):
    """Takes an address and Playwright's context options. Each page has cookies of its own.

    A test that fails leaves its screenshots in test-results/.
    """
    failures = request.session.testsfailed
    errors, pages = [], []

    def note_error(problem):
        # Firefox reports a WebSocket that fails as it does an uncaught error.
        if not re.search(r"connection to (the server at )?wss?://", problem.error.message):
            errors.append(problem.error.stack)

    def note_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    with ExitStack() as contexts:

        def open_at(address, **options):
            defaults = {"viewport": {"width": 1280, "height": 860}, "locale": "en-GB"}
            context = contexts.enter_context(browser.new_context(**defaults | options))
            context.set_default_timeout(60_000)
            context.add_init_script(DISABLED_UNTIL_LOADED)
            context.on("weberror", note_error)
            context.on("console", note_violation)
            page = context.new_page()
            page.goto(address)
            pages.append(page)
            return page

        yield open_at
        if request.session.testsfailed > failures:
            for number, page in enumerate(tab for each in pages for tab in each.context.pages):
                page.screenshot(path=f"test-results/{request.node.originalname}-{number}.png")
    assert not errors


@contextmanager
def hidden(page):
    """For a while the page takes itself for a tab in the background, and is not refreshed."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true}); 0")
    yield
    page.evaluate("delete document.hidden")


def type_script(page, text):
    """Replace all that the editor holds."""
    page.locator("#editor .ace_scroller").click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)
    expect(page.locator("#save-state")).to_have_text("Unsaved changes")


def wait_for_refreshes(page, selector, count=1):
    """Until the live region has had `count` more answers or failures, and has dealt with them."""
    page.locator(selector).evaluate(
        """(region, count) => new Promise((resolve, reject) => {
            setTimeout(() => reject(new Error("The region is not refreshed.")), 60_000);
            region.addEventListener("htmx:afterRequest", ({ target }) => {
                if (target === region && --count === 0) setTimeout(resolve);
            });
        })""",
        count,
    )


def select_text(locator):
    """As by dragging over it, which unlike Playwright's way leaves the focus where it is."""
    locator.evaluate("(element) => getSelection().selectAllChildren(element)")


def selected_text(page):
    return page.evaluate("getSelection().toString()")


def sideways_overflow(page):
    """In pixels."""
    return page.locator("html").evaluate("(html) => html.scrollWidth - html.clientWidth")
