"""Stands in for the person who answers a login's prompts, and tells which account was reached."""

from scheduler.model.commands import Command

TRUST = ()


class Person:
    """Gives `answers` in turn, and keeps the questions."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.questions = []

    def __call__(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0)
        return [answer] if isinstance(answer, str) else answer


def whoami(transport):
    return transport.run(Command(("id", "-un"))).text.strip()
