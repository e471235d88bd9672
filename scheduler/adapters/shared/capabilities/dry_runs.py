"""What the adapters' dry runs share: feeding the script, and finding what a refusal names."""

import re
from dataclasses import replace

from scheduler.model.commands import Command
from scheduler.model.reports import Place
from scheduler.model.requests import ScriptReading, Submission

STANDARD_INPUT = "/dev/stdin"
_LINE = re.compile(r"\bline ([0-9]{1,6})\b", re.IGNORECASE)
_WORD = re.compile(r"[\w.+/@-]*\w")


def from_standard_input(submission: Submission) -> Submission:
    """Return the submission for a command that `fed` will give the script's text."""
    return replace(submission, script=STANDARD_INPUT)


def fed(command: Command, text: str) -> Command:
    """Return the command with `text` on its input, so that no file is read or written.

    No job inherits from a dry run, so it does without a new login shell, which can take seconds.
    """
    argv = ("bash", "-c", 'printf %s "$1" 2>/dev/null | "${@:2}"', "dry-run", text, *command.argv)
    return replace(command, argv=argv, fresh_login=False)


def numbered_line(words: str) -> Place | None:
    return Place(line=int(match[1])) if (match := _LINE.search(words)) else None


def place_of_word(named: list[str], submission: Submission, reading: ScriptReading) -> Place:
    """Return the option or directive that has the first of these words to be found in one."""
    options = vars(submission.options)
    for word in map(str.lower, named):
        for name, value in options.items():
            text = " ".join(value) if isinstance(value, tuple) else value
            if isinstance(text, str) and word in _WORD.findall(text.lower()):
                return Place(option=name)
        for each in reversed(reading.directives):
            if word in _WORD.findall(each.text.lower()):
                is_overridden = options.get(each.option or "") not in (None, "")
                return Place(None if is_overridden else each.line, each.option)
    return Place()
