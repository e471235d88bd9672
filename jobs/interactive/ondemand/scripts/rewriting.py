"""Rewrites one file of an app's template/ so that the shell does what its plain Ruby did.

All other Ruby stays in the file as it was written, and is reported.
"""

import re
from dataclasses import dataclass

from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts import expressions, shell_syntax
from jobs.interactive.ondemand.scripts.expressions import Values, Variable
from jobs.interactive.ondemand.scripts.shell_syntax import CODE, VALUE, HereDocument, Place, Quoting
from jobs.interactive.ondemand.source import erb
from jobs.interactive.ondemand.source.app_directory import File
from scheduler.model.errors import TooLarge

MAX_LENGTH = 1024**2
_HOST = r"(?:\$\{(?i:host|hostname)\}|\$(?i:host|hostname)|\$\(hostname(?: -\w)?\)|`hostname`)"
BASE_URL = re.compile(rf"/r?node/{_HOST}/(?:\$\{{port\}}|\$port\b)/?")
_OWN_PORT = re.compile(r"""(?<![\w-])(port="?(?:\$\(|`) ?)find_port\b""")
_BRANCH = re.compile(r"(if|unless|elsif) +(.+)|(else|end)")
_LOADS_MODULES = re.compile(r"\b(?:module +(?:load|add)|ml) [^;&|\n]*$")
# In OnDemand a value was pasted into the script, so the shell acted on these characters in it.
_SHELL_SYNTAX = {
    Quoting.NONE: re.compile(r"""[$`;&|<>()'"*?{\\\n]|(?<!\S)[~#]"""),
    Quoting.DOUBLE: re.compile(r"[$`\\]"),
}


@dataclass(frozen=True)
class Converted:
    text: str
    holds_ruby: bool


@dataclass(frozen=True)
class _Insertion:
    variable: Variable
    line: int


class _NotPlain(Exception):
    """A variable cannot stand in for a value in its place. The message says why."""


def convert_script(file: File, values: Values, report: Report, *, owns_port: bool) -> Converted:
    """Convert a shell script. With `owns_port`, it gets the session's port when it picks $port."""
    script = _Script(file, values, report)
    script.add_file()
    text = script.rewritten()
    return Converted(_OWN_PORT.sub(r"\1session_port", text) if owns_port else text, script.has_ruby)


def convert_data(file: File, values: Values, report: Report) -> Converted:
    """Convert an ERB file that is no shell script. Only fixed values can be put into it."""
    script = _Script(file, values, report, is_data=True)
    script.add_file()
    return Converted(script.rewritten(), script.has_ruby)


class _Script:
    """A script in which one character marks each variable, and each tag that is not replaced."""

    def __init__(self, file: File, values: Values, report: Report, is_data: bool = False) -> None:
        self._file, self._values, self._report = file, values, report
        self._is_data = is_data
        self._text = ""
        self._marks: dict[int, _Insertion | erb.Tag | str] = {}  # A string is a base URL.
        self._edits: dict[int, str] = {}  # Each replaces the character at its offset.
        self._opened_documents: set[HereDocument] = set()
        self.has_ruby = False

    def add_file(self) -> None:
        for part in erb.split(self._file):
            if isinstance(part, erb.Text):
                self._add_text(part.text)
            elif part.kind is erb.Kind.OUTPUT:
                self._add_output(part)
            elif part.kind is erb.Kind.CODE:
                self._add_mark(CODE, part)
            if len(self._text) > MAX_LENGTH:
                raise TooLarge(f"{self._file.shown} is too large with its fixed values in it.")

    def _add_mark(self, mark: str, what: _Insertion | erb.Tag | str) -> None:
        self._marks[len(self._text)] = what
        self._text += mark

    def _add_text(self, text: str) -> None:
        at = 0
        for url in () if self._is_data else BASE_URL.finditer(text):
            self._text += text[at : url.start()]
            self._add_mark(VALUE, "${base_url}" if url[0].endswith("/") else "${base_url%/}")
            at = url.end()
        self._text += text[at:]

    def _add_output(self, tag: erb.Tag) -> None:
        value = expressions.value_of(tag.code, self._values)
        if isinstance(value, str):
            self._add_text(value)
        elif value is None or self._is_data:
            self._add_mark(VALUE, tag)
        else:
            self._add_mark(VALUE, _Insertion(value, tag.line))

    def rewritten(self) -> str:
        places = {} if self._is_data else shell_syntax.places_in(self._text)
        for block in self._blocks():
            self._rewrite_block(block, places)
        for at, mark in self._marks.items():
            place = places.get(at, Place(Quoting.OTHER))
            if isinstance(mark, str):
                self._edits[at] = f'"{mark}"' if place.quoting is Quoting.NONE else mark
            elif isinstance(mark, _Insertion):
                self._rewrite_insertion(at, mark, place)
            elif mark.kind is erb.Kind.OUTPUT and place.quoting is Quoting.COMMENT:
                self._edits[at] = "(a value)"
            elif at not in self._edits:
                self._leave_tag(at, mark)
        return "".join(self._edits.get(at, each) for at, each in enumerate(self._text))

    def _leave(self, at: int, raw: str, line: int, advice: str) -> None:
        self._edits[at] = raw
        self.has_ruby = True
        self._report.must_fix(self._file.at(line), advice)

    def _leave_tag(self, at: int, tag: erb.Tag) -> None:
        if self._is_data:
            advice = f"Have before.sh write this file, without the Ruby {excerpt(tag.code)}."
        elif tag.kind is erb.Kind.OUTPUT:
            advice = f"Replace the Ruby {excerpt(tag.code)} by what it gives."
        else:
            advice = f"Rewrite the Ruby {excerpt(tag.code)} in the shell."
        for name in sorted(set(re.findall(r"context\.\w+", tag.code)))[:5]:
            value = self._values.get(name)
            if isinstance(value, Variable):
                advice += f" {name} is ${value.name}."
            elif value is not None:
                advice += f" {name} is {excerpt(value)}."
        self._leave(at, tag.raw, tag.line, advice)

    def _rewrite_insertion(self, at: int, insertion: _Insertion, place: Place) -> None:
        variable = insertion.variable
        try:
            self._edits[at] = self._expansion(at, insertion, place)
        except _NotPlain as reason:
            advice = f"{variable.ruby} {reason} Write ${variable.name} here as the script needs it."
            self._leave(at, f"<%= {variable.ruby} %>", insertion.line, advice)

    def _expansion(self, at: int, insertion: _Insertion, place: Place) -> str:
        variable = insertion.variable
        syntax = _SHELL_SYNTAX.get(place.quoting)
        if syntax and any(map(syntax.search, variable.choices or ())):
            raise _NotPlain("has choices that are shell code, and a variable stays text.")
        match place.quoting:
            case Quoting.NONE:
                return self._unquoted_expansion(at, insertion, place)
            case Quoting.SINGLE:
                return f"'\"{variable.expansion}\"'"
            case Quoting.LITERAL_DOCUMENT if place.document:
                self._let_expand(place.document)
            case Quoting.ARITHMETIC if not variable.is_integer:
                raise _NotPlain("is text, which the shell would evaluate in a calculation.")
            case Quoting.OTHER:
                raise _NotPlain("is in a place where a variable means something else.")
        return variable.expansion

    def _unquoted_expansion(self, at: int, insertion: _Insertion, place: Place) -> str:
        variable = insertion.variable
        is_word = place.starts_word and self._text[at + 1 : at + 2] in " \t\n;&|)"
        is_typed = variable.choices is None and variable.ruby.startswith("context.")
        if is_word and place.starts_command and is_typed:
            raise _NotPlain("is run as a command, and a variable stays text.")
        if is_word and _LOADS_MODULES.search(self._text[max(0, at - 200) : at]):
            return variable.expansion
        if is_word and variable.is_list:
            if is_typed:
                self._report.add(
                    self._file.at(insertion.line),
                    f"${variable.name} is split at spaces, and quotes in it stay text. "
                    "Put it in double quotes if it is one argument.",
                )
            return variable.expansion
        if is_word and variable.is_free_text:
            self._report.add(
                self._file.at(insertion.line),
                f"${variable.name} is now one argument, even if it has spaces. "
                "Take its quotes off if it is several.",
            )
        if is_word and variable.can_be_empty:  # An empty value was no argument at all.
            return f'${{{variable.name}:+"{variable.expansion}"}}'
        return f'"{variable.expansion}"'

    def _let_expand(self, document: HereDocument) -> None:
        """Take the quotes off a here-document's delimiter, and escape its body instead."""
        if not re.fullmatch(r"[\w.-]+", document.word):
            raise _NotPlain("is in a here-document whose delimiter needs its quotes.")
        if document in self._opened_documents:
            return
        self._opened_documents.add(document)
        self._edits |= dict.fromkeys(document.delimiter, "")
        self._edits[document.delimiter.start] = document.word
        for at in document.body:
            if self._text[at] in "\\$`":
                self._edits[at] = f"\\{self._text[at]}"

    def _blocks(self) -> list[dict[int, erb.Tag]]:
        """Return the tags of each block of Ruby by their offsets, from its opening to its `end`."""
        opened: list[dict[int, erb.Tag]] = []
        closed: list[dict[int, erb.Tag]] = []
        for at, tag in self._marks.items():
            if not isinstance(tag, erb.Tag):
                continue
            change = tag.depth_change
            if change == 0 and opened and re.match(r"(else|elsif|when|end)\b", tag.code):
                opened[-1][at] = tag
            opened += ({at: tag} for _ in range(change))
            closed += (opened.pop() | {at: tag} for _ in range(min(-change, len(opened))))
        return closed

    def _rewrite_block(self, block: dict[int, erb.Tag], places: dict[int, Place]) -> None:
        """Turn a plain `if` of Ruby into the shell's, if each branch holds whole commands."""
        around = {places[at].block if at in places else None for at in block}
        if len(around) > 1 or None in around:
            return
        offsets, edits = list(block), {}
        for at, following in zip(offsets, [*offsets[1:], None], strict=True):
            tag = block[at]
            line = self._branch(tag.code)
            if line is None or tag.kind is not erb.Kind.CODE or not self._is_alone(at, tag):
                return
            if following and not re.search(r"(?m)^[ \t]*[^#\s]", self._text[at + 1 : following]):
                line += " :"  # The shell allows no empty branch.
            indentation = tag.raw[: tag.raw.index("<")]
            edits[at] = indentation + line + "\n" * tag.raw.endswith("\n")
        self._edits |= edits

    def _is_alone(self, at: int, tag: erb.Tag) -> bool:
        before = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        after = self._text[at + 1 : at + 200].partition("\n")[0]
        # An earlier tag may have removed the line end before this one.
        earlier = self._marks.get(at - len(before) + before.rfind(CODE)) if CODE in before else None
        if isinstance(earlier, erb.Tag) and earlier.raw.endswith("\n"):
            before = before.rpartition(CODE)[2]
        return not before.strip() and (tag.raw.endswith("\n") or not after.strip())

    def _branch(self, code: str) -> str | None:
        if not (branch := _BRANCH.fullmatch(code)):
            return None
        if branch[3]:
            return {"else": "else", "end": "fi"}[branch[3]]
        test = expressions.as_shell_test(branch[2].removesuffix(" then"), self._values)
        if test and branch[1] == "unless":
            test = f"! {{ {test}; }}" if re.search(r"&&|\|\|", test) else f"! {test}"
        return test and f"{'elif' if branch[1] == 'elsif' else 'if'} {test}; then"
