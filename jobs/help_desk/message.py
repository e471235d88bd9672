"""The form of a message, and its text, which is made only of what the user's page has sent."""

import hashlib
from dataclasses import dataclass

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from jobs.centre import config
from jobs.composer import notifications
from jobs.pages import non_utf8

MAX_SUBJECT_LENGTH = 200


@dataclass(frozen=True)
class Message:
    subject: str
    text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.subject}\n{self.text}".encode()).hexdigest()

    @property
    def as_file(self) -> str:
        return f"Subject: {self.subject}\n\n{self.text}"


class MessageForm(forms.Form):
    """The fields that the user fills in. The sections of facts are read by `compose`."""

    reply_to = forms.EmailField(label="Your e-mail address", max_length=254)
    subject = forms.CharField(label="Subject", max_length=MAX_SUBJECT_LENGTH)
    question = forms.CharField(
        label="Your question",
        widget=forms.Textarea({"rows": 5, "autofocus": True}),
        help_text="Say what you expected, what happened, and what you have tried.",
    )
    token = forms.UUIDField(label="This page")

    def __init__(self, user: User, data: QueryDict | None = None, subject: str = "") -> None:
        # A file can be downloaded with any field empty, so the browser must not demand them.
        super().__init__(data, initial={"subject": subject}, use_required_attribute=False)
        self.known_address = notifications.email_address_of(user)
        if self.known_address:
            del self.fields["reply_to"]


def compose(user: User, posted: QueryDict) -> Message:
    """Join the question and the sections that are ticked, in the order in which they were shown."""
    paragraphs = [posted.get("question", "").strip()]
    for key in dict.fromkeys(posted.getlist("section")):
        title, text = one_line(posted.get(f"title-{key}", "")), posted.get(f"text-{key}", "")
        if text.strip():
            paragraphs.append(f"== {title} ==\n{text.rstrip()}")
    text = "\n\n".join(filter(None, [*paragraphs, signature(user)])).replace("\r\n", "\n")
    return Message(one_line(posted.get("subject", "")), non_utf8.readable(f"{text}\n"))


def signature(user: User) -> str:
    """Return the last line, which the user cannot edit, so that the desk knows who is asking."""
    return f"Sent from {config.current().name} by {user.get_username()}."


def one_line(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return " ".join(printable.split())[:MAX_SUBJECT_LENGTH]
