"""Looks for what is wrong with a page: by axe-core, in the console, and in its width."""

from playwright.sync_api import expect

from tests.support.browser.chromium import hidden, sideways_overflow
from tests.support.paths import TOOLS
from tests.support.session.requirements import INSTALL_TOOLS, lacks

AXE = TOOLS / "node_modules/axe-core/axe.min.js"
DESK, PHONE = {"width": 1280, "height": 860}, {"width": 380, "height": 740}

VIOLATIONS = """async () => {
    const rules = { "target-size": { enabled: true } }; // WCAG 2.2
    const { violations } = await axe.run({ resultTypes: ["violations"], rules });
    return violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`),
    );
}"""
# htmx logs a refresh that is cut short by leaving the page. One that fails has other words too.
ABANDONED = ("htmx:afterRequest", "htmx:sendAbort")


class PageChecker:
    """Gathers what is wrong in `faults`."""

    def __init__(self, page):
        if not AXE.exists():
            lacks("axe-core", INSTALL_TOOLS)
        self.page, self.faults = page, []
        self._axe = AXE.read_text()
        page.on("console", self._note_error)

    def visit(self, address, *last_to_appear):
        self.page.goto(address)
        self.inspect(*last_to_appear)

    def inspect(self, *last_to_appear):
        """The page as it is, once these selectors are visible."""
        page = self.page
        for selector in last_to_appear:
            expect(page.locator(selector).first).to_be_visible()
        with hidden(page):  # so that it keeps still while it is looked at
            page.wait_for_function("() => !document.querySelector('.htmx-request')")
            if not page.evaluate("'axe' in window"):
                page.evaluate(self._axe + ";0")
            self._look("dark", PHONE)
            self._look("light", DESK)

    def _look(self, theme, size):
        page = self.page
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size(size)
        found = page.evaluate(VIOLATIONS)
        if pixels := sideways_overflow(page):
            found.append(f"scrolls sideways by {pixels} px")
        self.faults += [f"{page.url}, {theme} at {size['width']} px: {each}" for each in found]

    def _note_error(self, message):
        # Chromium logs the status of an error page, which is as it should be.
        is_own_status = message.location["url"] == self.page.url and "status of" in message.text
        if message.type == "error" and not (is_own_status or message.text.startswith(ABANDONED)):
            self.faults.append(f"{self.page.url}: {message.text} {message.location['url']}")
