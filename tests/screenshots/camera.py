"""The camera with which `make screenshots` takes the manual's pictures into docs/images/."""

import subprocess
from pathlib import Path

from playwright.sync_api import expect

from tests.support.session.requirements import lacks, need_program

IMAGES = Path(__file__).parents[2] / "docs/images"
# One font makes the pictures the same on every machine. Debian has it as fonts-inter.
FONT = "Inter"


class Camera:
    """Takes pictures of one browser page, each as wide as the page's window."""

    def __init__(self, page):
        if subprocess.run([need_program("fc-list"), "--quiet", FONT]).returncode:
            lacks(f"the font {FONT}", "apt install fonts-inter")
        self._pngquant = need_program("pngquant")
        self._page = page

    def take(self, name, *last_to_appear, down_to):
        """Wait for the selectors in `last_to_appear`, and save the page as far as `down_to`."""
        page = self._page
        for selector in last_to_appear:
            expect(page.locator(selector).first).to_be_visible(timeout=180_000)
        page.add_style_tag(content=f"body {{ font-family: {FONT} }}")
        page.mouse.move(0, 0)
        page.evaluate("document.activeElement.blur()")
        expect(page.locator(".toast")).to_have_count(0)
        assert "/tmp" not in page.locator("body").inner_text()
        last = page.locator(down_to).bounding_box()
        height = page.evaluate("scrollY") + last["y"] + last["height"] + 14
        clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": height}
        path = IMAGES / f"{name}.png"
        page.screenshot(path=path, full_page=True, clip=clip)
        subprocess.run([self._pngquant, "--nofs", "--force", "--ext=.png", path], check=True)
