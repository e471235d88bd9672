"""What the dry runs of all schedulers share: sending the script, and placing a refusal."""

import re
from dataclasses import replace

from scheduler.model.commands import Command
from scheduler.model.reports import Place
from scheduler.model.requests import ScriptReading, Submission

STANDARD_INPUT = "/dev/stdin"
_LINE = re.compile(r"\bline ([0-9]{1,6})\b", re.IGNORECASE)
_WORD = re.compile(r"[\w.+/@-]*\w")


def from_standard_input(submission: Submission) -> Submission:
    """Return the submission with its script named as standard input."""
    return replace(submission, script=STANDARD_INPUT)


def with_script_on_input(command: Command, text: str) -> Command:
    """Return the command with `text` on its input, so that no file is read or written.

    No job inherits from a dry run, so it does without a new login shell, which can take seconds.
    """
    argv = ("bash", "-c", 'printf %s "$1" 2>/dev/null | "${@:2}"', "dry-run", text, *command.argv)
    return replace(command, argv=argv, fresh_login=False)


def numbered_line(words: str) -> Place | None:
    """Return the line of the script that a refusal names by its number, if it names one."""
    return Place(line=int(match[1])) if (match := _LINE.search(words)) else None


def place_of_word(named: list[str], submission: Submission, reading: ScriptReading) -> Place:
    """Return the option or directive that contains one of the named words, trying them in order."""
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
