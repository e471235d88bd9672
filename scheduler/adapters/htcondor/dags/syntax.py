"""Splits a DAG file into its commands."""

import re
from dataclasses import dataclass

NODE_KEYWORDS = ("JOB", "FINAL", "SERVICE", "PROVISIONER")
DESCRIPTION = "SUBMIT-DESCRIPTION"

_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')
_VARIABLE = re.compile(r'([\w.+]+)\s*=\s*"((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True, slots=True)
class DagCommand:
    line: int
    keyword: str  # In upper case, with hyphens for underscores.
    words: tuple[str, ...]  # Those after the keyword.
    text: str
    body: str | None = None  # The submit description that follows in braces.
    is_closed: bool = True  # Whether that description has its last line.

    def after(self, word: str, start: int = 0) -> str:
        """Return the word that follows one such as DIR, or an empty string."""
        pairs = zip(self.words[start:], self.words[start + 1 :], strict=False)
        return next((value for name, value in pairs if name.upper() == word), "")

    @property
    def variables(self) -> dict[str, str]:
        """The macros that a VARS command defines, by their names in lower case."""
        pairs = _VARIABLE.findall(self.text)
        return {name.lower(): re.sub(r'\\(["\\])', r"\1", value) for name, value in pairs}


def commands(text: str) -> list[DagCommand]:
    found = []
    lines = enumerate((each.strip(" \t\r") for each in text.split("\n")), start=1)
    for number, line in lines:
        if not line or line.startswith("#"):
            continue
        parts = [line]
        while parts[-1].endswith("\\"):
            more = next((each for _, each in lines if not each.startswith("#")), "")
            parts[-1:] = parts[-1][:-1], more
        line = "".join(parts)
        first, *words = [quoted or plain for quoted, plain in _WORD.findall(line)] or [""]
        keyword, body, is_closed = first.upper().replace("_", "-"), None, True
        opening = words[1] if len(words) > 1 and keyword in (*NODE_KEYWORDS, DESCRIPTION) else ""
        if opening.startswith(("{", "@=")):
            end, inside, is_closed = "}" if opening[0] == "{" else f"@{opening[2:]}", [], False
            for _, each in lines:
                if is_closed := each.startswith(end):
                    words += each.removeprefix(end).split()
                    break
                inside.append(each)
            body = "\n".join(inside)
        found.append(DagCommand(number, keyword, tuple(words), line, body, is_closed))
    return found
