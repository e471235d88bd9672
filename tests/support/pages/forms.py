"""A page's form as a browser would send it, for tests without a browser."""

from html.parser import HTMLParser


class OpenForm(HTMLParser):
    """The fields and the named buttons of a response, such as a tab that is left open."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.fields, self.buttons = {}, {}
        self._select = self._textarea = self._button = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "option" and self._select:
            if "selected" in given or self._select not in self.fields:
                self.fields[self._select] = [value]
        elif tag == "select":
            self._select = name
        elif name and tag == "textarea":
            self._textarea, self.fields[name] = name, [""]
        elif name and tag == "button":
            self._button = {name: value}
        elif name and tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.fields.setdefault(name, []).append(value.replace("\n", ""))

    def handle_data(self, text):
        if self._textarea:
            self.fields[self._textarea] = [text.removeprefix("\n").replace("\n", "\r\n")]
        elif self._button:
            self.buttons[text.strip()] = self._button

    def handle_endtag(self, tag):
        self._textarea = self._button = None
        if tag == "select":
            self._select = None

    def sent(self, button=None, **typed):
        return self.fields | typed | (self.buttons[button] if button else {})
