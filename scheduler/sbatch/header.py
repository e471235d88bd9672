"""Reads the #SBATCH lines at the top of a script, and splits them into words as sbatch does."""

import re
from dataclasses import dataclass

from scheduler.notation.scripts import BLANKS, header_length, look_alike_warning
from scheduler.sbatch.options import FLAGS, LETTERS, Mistake, Option, Word, read_options

PREFIX = "#SBATCH"
COMPONENT_SEPARATORS = ("hetjob", "packjob")
# These limits are for all directives together. No job needs nearly as much, and reading it takes
# time.
MAX_CHARACTERS = 100_000
MAX_WORDS = 2000
TOO_LONG = (
    f"The script's {PREFIX} lines are too long: Jobdeck reads {MAX_WORDS:,} words "
    f"and {MAX_CHARACTERS:,} characters of them."
)
_MANY_FLAGS = re.compile(
    f"-[{''.join(key for key, name in LETTERS.items() if name in FLAGS)}]{{9}}"
)


@dataclass(frozen=True)
class Header:
    # One tuple of options, or several for a heterogeneous job.
    components: tuple[tuple[Option, ...], ...]
    mistakes: tuple[Mistake, ...]
    look_alikes: dict[int, str]  # a message for each line that has one
    is_cut: bool  # the rest is past the limits, and was not read


def read_header(lines: list[str]) -> Header:
    components: list[list[Word]] = [[]]
    mistakes = []
    look_alikes = {}
    characters = word_count = 0
    is_cut = False
    for number, line in enumerate(lines[: header_length(lines)], start=1):
        if not line.startswith(PREFIX):
            continue
        words, unquoted, open_quote = _split(line[len(PREFIX) : MAX_CHARACTERS])
        characters += len(line)
        # Each letter of -vvv is an option of its own.
        word_count += sum(len(word) if _MANY_FLAGS.match(word) else 1 for word in words)
        if is_cut := characters > MAX_CHARACTERS or word_count > MAX_WORDS:
            mistakes.append(Mistake(number, TOO_LONG))
            break
        if warning := look_alike_warning(unquoted):
            look_alikes[number] = warning
        if open_quote:
            mistakes.append(Mistake(number, f"The quote {open_quote} is never closed."))
        elif words and words[0].lower() in COMPONENT_SEPARATORS:
            components.append([])
        else:
            components[-1] += [Word(word, number) for word in words]

    options = []
    for component in components:
        read = list(read_options(component))
        options.append(tuple(each for each in read if isinstance(each, Option)))
        mistakes += [each for each in read if isinstance(each, Mistake)]
    return Header(tuple(options), tuple(mistakes), look_alikes, is_cut)


def _split(text: str) -> tuple[list[str], str, str]:
    """Return the words, the characters outside quotes and comments, and any quote left open.

    Unlike in a shell, # starts a comment in the middle of a word, a backslash works inside single
    quotes but cannot escape a space, and an empty word ends the line.
    """
    words: list[str] = []
    word: list[str] = []
    unquoted: list[str] = []
    quote = ""
    started = escaped = False
    for character in f"{text} ":
        if not quote and (character in BLANKS or (character == "#" and not escaped)):
            if word:
                words.append("".join(word))
            if character == "#" or (started and not word):
                break
            word = []
            started = escaped = False
            continue
        started = True
        if escaped:
            word.append(character)
            escaped = False
        elif character == "\\":
            escaped = True
        elif character == quote:
            quote = ""
        elif not quote and character in "\"'":
            quote = character
        else:
            word.append(character)
            if not quote:
                unquoted.append(character)
    return words, "".join(unquoted), quote
