"""The Terminal page, as a user sees and uses it."""

import re
import secrets

from playwright.sync_api import expect

from tests.support.waiting import wait_for


class TerminalPage:
    def __init__(self, page):
        self.page = page
        self.screen = page.locator(".terminal-screen:not([hidden])")
        self.rows = self.screen.locator(".xterm-rows")
        self.line = self.screen.locator(".terminal-line").first
        self.tabs = page.locator(".terminal-tab")
        self.tab = page.locator(".terminal-tab [aria-current]")

    def wait_for(self, state="connected"):
        expect(self.screen).to_have_attribute("data-state", state)
        return self

    def shows(self, text):
        expect(self.rows).to_contain_text(text)

    def run(self, line):
        """Enter a line in one piece, as dictation does, since each key would take a round trip."""
        self.screen.locator("textarea").evaluate(
            """(field, data) => {
                field.focus();
                field.dispatchEvent(new InputEvent("input", { inputType: "insertText", data }));
            }""",
            f"{line}\r",
        )

    def ask(self, words):
        """Return what the shell expands the words to."""
        mark = secrets.token_hex(2)
        self.run(f'echo "{mark}<""{words}"">"')
        self.shows(answer := re.compile(rf'{mark}<([^"<>]*)>'))
        return answer.search(self.rows.text_content())[1].replace("\xa0", " ")

    def put_on_clipboard(self, text):
        """Copy from a field of the page's own, which every browser allows."""
        self.page.evaluate(
            """(text) => {
                const field = document.createElement("textarea");
                Object.assign(field, { id: "source", value: text }).style.position = "fixed";
                document.body.append(field);
                field.focus();
                field.select();
            }""",
            text,
        )
        self.page.keyboard.press("Control+c")
        self.page.evaluate("document.querySelector('#source').remove()")
        self.screen.locator("textarea").focus()

    def box_of(self, text):
        """Return the place of the last piece of a row that contains `text`."""
        return wait_for(self.rows.get_by_text(text).last.bounding_box)  # It may be drawn anew.

    def middle_of(self, text):
        box = self.box_of(text)
        return box["x"] + min(box["width"] / 2, 20), box["y"] + box["height"] / 2

    def choose(self, item):
        self.page.get_by_label("New terminal").click()
        self.page.get_by_role("button", name=item).click()

    def close(self):
        count = self.tabs.count()
        self.tabs.filter(has=self.page.locator("[aria-current]")).get_by_role("button").click()
        self.page.get_by_role("button", name="Close terminal").click()
        expect(self.tabs).to_have_count(count - 1)
