"""The page Ask for help as a browser would hold it, with the parts that load later."""

import re

from tests.support.pages.forms import OpenForm
from tests.support.waiting import wait_for


class HelpPage:
    def __init__(self, user, address):
        self.user, self.address = user, f"/ask-for-help/{address}/"
        response = user.browser.get(self.address)
        self.html, self.fields = response.text, OpenForm(response).fields

    def loaded(self):
        for address in re.findall(r'hx-get="([^"]*\?part=\w+)"', self.html):
            part = OpenForm(wait_for(lambda address=address: self._answer(address))).fields
            self.fields["section"] += part.pop("section", [])
            self.fields |= part
        return self

    def _answer(self, address):
        self.user.work()
        response = self.user.htmx.get(address)
        return "data-waiting" not in response.text and response

    @property
    def sections(self):
        """Each section's text, by its title."""
        return {
            self.fields[f"title-{key}"][0]: self.fields[f"text-{key}"][0].replace("\r", "").strip()
            for key in self.fields["section"]
        }

    def send(self, **typed):
        self.fields |= {"question": "Why?"} | typed
        response = self.user.htmx.post(self.address, self.fields)
        self.fields |= OpenForm(response).fields
        return response

    def download(self, **typed):
        return self.user.browser.post("/ask-for-help/download/", self.fields | typed)
