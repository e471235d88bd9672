"""Runs code in a session's Jupyter: in a notebook in the browser, or in a kernel by its API."""

import json
import re
import uuid
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect


class Notebook:
    """A new notebook, in a page that has just opened JupyterLab."""

    def __init__(self, page):
        self.page = page
        page.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
        # The cell is made anew once the empty notebook has been loaded.
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")

    def run(self, code):
        """Run the code in the last cell, and return its output."""
        cells = self.page.locator(".jp-Notebook .jp-CodeCell")
        cell = cells.nth(cells.count() - 1)
        cell.locator(".cm-content").fill(code)
        self.page.keyboard.press("Shift+Enter")
        output = cell.locator(".jp-OutputArea-output")
        expect(output).not_to_be_empty()
        expect(cell.locator(".jp-InputPrompt")).to_have_text(re.compile(r"\d"))
        return output.inner_text().strip()

    @contextmanager
    def reconnecting(self):
        """Wait after the block until the page has a new connection to its kernel."""
        answered = []

        def note(socket):
            if "/channels" in socket.url:
                socket.on("framereceived", lambda _: answered.append(socket))

        self.page.on("websocket", note)
        yield
        for _ in range(1200):
            if answered:
                break
            self.page.wait_for_timeout(100)  # Playwright delivers events only within its calls.
        assert answered
        self.page.remove_listener("websocket", note)
        # A request that failed meanwhile leaves a dialog.
        for button in self.page.locator(".jp-Dialog").get_by_role("button", name="Close").all():
            button.click()


class Kernel(ExitStack):
    """`session` needs `client()` and `socket(path)`."""

    def __init__(self, session):
        super().__init__()
        with session.client() as app:
            kernel_id = app.post("api/kernels").raise_for_status().json()["id"]
        self._socket = self.enter_context(session.socket(f"api/kernels/{kernel_id}/channels"))

    def start(self, code):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
        content = {"code": code, "silent": False}
        message = {"channel": "shell", "header": header, "content": content}
        self._socket.send(json.dumps(message | {"parent_header": {}, "metadata": {}}))
        return header["msg_id"]

    def run(self, code):
        """Return what the code prints."""
        request_id, printed = self.start(code), ""
        while True:
            message = json.loads(self._socket.recv(120))
            if message["parent_header"].get("msg_id") == request_id:
                assert message["msg_type"] != "error", message["content"]
                printed += message["content"].get("text", "")
                if message["content"].get("execution_state") == "idle":
                    return printed.strip()
