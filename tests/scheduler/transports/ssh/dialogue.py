"""Stands in for the person who answers a login's prompts, and tells which account was reached."""

from contextlib import suppress

import psutil
import pytest

from scheduler.model.commands import Command

TRUST = ()

each_client = pytest.mark.parametrize("client", ["openssh", "paramiko"])


class Person:
    """Gives `answers` in turn, and keeps the questions and the notices."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.questions = []
        self.notices = []

    def __call__(self, question):
        if question.kind == "notice":
            self.notices.append(question.text)
            return ()
        self.questions.append(question)
        answer = self.answers.pop(0)
        return [answer] if isinstance(answer, str) else answer


def whoami(transport):
    return transport.run(Command(("id", "-un"))).text.strip()


def own_masters():
    """Return the ssh processes that share their connections with this process."""
    found = []
    for process in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if "-oControlMaster=yes" in process.cmdline():
                found.append(process)
    return found
