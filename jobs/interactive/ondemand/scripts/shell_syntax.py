"""Finds out how the shell would read the marked places of a script, such as inside which quotes."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from scheduler.model.errors import TooLarge

VALUE = "\0"  # This marks a place where text is inserted.
CODE = "\1"  # This marks a place that adds no text.
MAX_NESTING = 50

_KEYWORD = re.compile(r"(if|then|elif|else|fi|while|until|do|done|case|esac|[{}!])(?=[\s;&|)]|$)")
_OPENED_BY = {"fi": "if", "done": "do", "esac": "case", "}": "{"}
_HERE_DOCUMENT = re.compile(r"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|()<>'"])+)""")
_ORDINARY = re.compile(r"[\w/.,:+%@*?-]+")


class Quoting(Enum):
    NONE = auto()
    SINGLE = auto()
    DOUBLE = auto()  # The body of a here-document whose delimiter has no quotes is read alike.
    LITERAL_DOCUMENT = auto()
    ARITHMETIC = auto()
    COMMENT = auto()
    OTHER = auto()


_QUOTING = {
    "'": Quoting.SINGLE,
    '"': Quoting.DOUBLE,
    "<<": Quoting.DOUBLE,
    "((": Quoting.ARITHMETIC,
    "${": Quoting.OTHER,
    "$'": Quoting.OTHER,
}
_CLOSER = {"'": "'", '"': '"', "${": "}", "$'": "'", "((": ")"}


@dataclass(frozen=True)
class HereDocument:
    word: str
    delimiter: range  # These are the offsets of the delimiter as it is written after <<.
    body: range


@dataclass(frozen=True)
class Place:
    quoting: Quoting
    starts_word: bool = False
    starts_command: bool = False
    # Where a whole command could stand, these are the constructs that are open around it.
    block: tuple[str, ...] | None = None
    document: HereDocument | None = None


def places_in(script: str) -> dict[int, Place]:
    """Return the place of each mark, by its offset."""
    places: dict[int, Place] = {}
    _Reader(script, places, range(len(script)), []).read()
    return places


class _Reader:
    def __init__(self, text: str, places: dict[int, Place], span: range, open_: list[str]) -> None:
        self._text, self._places = text, places
        self._at, self._end = span.start, span.stop
        self._open = open_
        self._starts_word = self._starts_command = True
        self._follows_operator = False
        self._documents: list[re.Match[str]] = []

    def read(self) -> None:
        while self._at < self._end:
            if len(self._open) > MAX_NESTING:
                raise TooLarge("One of its scripts is nested too deeply.")
            inner = self._open[-1] if self._open else ""
            if self._text[self._at] in (VALUE, CODE):
                self._mark(inner)
            elif inner in _QUOTING:
                self._read_quoted(inner)
            else:
                self._read_command(inner)

    def _take(self, token: str) -> bool:
        if found := self._text.startswith(token, self._at, self._end):
            self._at += len(token)
        return found

    def _in_word(self) -> None:
        self._starts_word = self._starts_command = self._follows_operator = False

    def _mark(self, inner: str) -> None:
        quoting = _QUOTING.get(inner, Quoting.NONE)
        if "((" in self._open and quoting is Quoting.DOUBLE:
            quoting = Quoting.ARITHMETIC
        if self._text[self._at - 1 : self._at] == "$" and quoting is not Quoting.SINGLE:
            quoting = Quoting.OTHER
        is_plain = quoting is Quoting.NONE
        starts_command = is_plain and self._starts_command and inner != "=("
        takes_command = starts_command and not self._follows_operator and inner != "case"
        self._places[self._at] = Place(
            quoting,
            starts_word=is_plain and self._starts_word,
            starts_command=starts_command,
            block=tuple(self._open) if takes_command else None,
        )
        if self._text[self._at] == VALUE:
            self._in_word()
        self._at += 1

    def _mark_all(self, span: range, place: Place) -> None:
        self._places.update((at, place) for at in span if self._text[at] in (VALUE, CODE))

    def _read_quoted(self, inner: str) -> None:
        if inner in _CLOSER and self._take(_CLOSER[inner]):
            self._open.pop()
            self._in_word()
        elif inner == "((" and self._take("("):
            self._open.append("((")
        elif inner == "${" and self._take('"'):
            self._open.append('"')
        elif inner != "'" and self._take("\\"):
            self._skip_escaped()
        elif inner in ("'", "$'") or not self._open_expansion():
            self._at += 1

    def _skip_escaped(self) -> None:
        self._mark_all(range(self._at, min(self._at + 1, self._end)), Place(Quoting.OTHER))
        self._at += 1

    def _open_expansion(self) -> bool:
        if self._take("$(("):
            self._open += ["((", "(("]
        elif self._take("${"):
            self._open.append("${")
        elif self._take("$(") or self._take("`"):
            self._open.append("`" if self._text[self._at - 1] == "`" else "$(")
            self._starts_word = self._starts_command = True
        else:
            return False
        return True

    def _read_command(self, inner: str) -> None:
        if self._take("\\\n"):
            self._follows_operator = True
        elif self._take(" ") or self._take("\t"):
            self._starts_word = True
        elif self._take("\n"):
            self._starts_word = self._starts_command = True
            self._read_documents()
        elif self._starts_word and self._take("#"):
            line = range(self._at, self._line_end(self._at))
            is_interpreter = self._text.startswith("!", self._at)
            self._mark_all(line, Place(Quoting.OTHER if is_interpreter else Quoting.COMMENT))
            self._at = line.stop
        elif self._starts_command and (keyword := _KEYWORD.match(self._text, self._at, self._end)):
            self._read_keyword(keyword[0], inner)
        elif not self._read_operator(inner):
            self._read_word(inner)

    def _read_keyword(self, keyword: str, inner: str) -> None:
        self._at += len(keyword)
        self._follows_operator = False
        if keyword in _OPENED_BY.values():
            self._open.append(keyword)
        elif _OPENED_BY.get(keyword) == inner:
            self._open.pop()
        if keyword == "case":
            self._in_word()

    def _read_operator(self, inner: str) -> bool:
        if self._take("<<<"):
            self._starts_word = True
        elif document := _HERE_DOCUMENT.match(self._text, self._at, self._end):
            self._documents.append(document)
            self._mark_all(range(*document.span()), Place(Quoting.OTHER))
            self._at = document.end()
        elif self._take("(("):
            self._open += ["((", "(("]
        elif self._take("=(") or self._take("("):
            self._open.append("=(" if self._text[self._at - 2 : self._at] == "=(" else "(")
            self._starts_word = self._starts_command = True
        elif self._take(")"):
            if inner in ("(", "$(", "=("):
                self._open.pop()
            self._in_word()
            # A command follows a pattern of `case`, and the name of a function.
            self._starts_word = self._starts_command = inner in ("(", "case")
        elif self._take("&&") or self._take("|"):
            self._starts_word = self._starts_command = self._follows_operator = True
        elif self._take(">&") or self._take("&>"):
            self._in_word()
        elif self._take(";") or self._take("&"):
            self._starts_word = self._starts_command = True
        else:
            return False
        return True

    def _read_word(self, inner: str) -> None:
        self._in_word()
        if inner == "`" and self._take("`"):
            self._open.pop()
        elif self._take("\\"):
            self._skip_escaped()
        elif quote := next(filter(self._take, ("$'", "'", '"')), None):
            self._open.append(quote)
        elif not self._open_expansion():
            ordinary = _ORDINARY.match(self._text, self._at, self._end)
            self._at = ordinary.end() if ordinary else self._at + 1

    def _line_end(self, start: int) -> int:
        end = self._text.find("\n", start, self._end)
        return self._end if end < 0 else end

    def _read_documents(self) -> None:
        """Read the bodies of the here-documents that the line before has announced."""
        for announced in self._documents:
            word = re.sub(r"""['"\\]""", "", announced[2])
            start = stop = self._at
            while self._at < self._end:
                line = self._text[self._at : self._line_end(self._at)]
                self._at += len(line) + 1
                if line.replace(CODE, "").lstrip("\t" if announced[1] else "") == word:
                    break
                stop = min(self._at, self._end)
            body = range(start, stop)
            self._mark_all(range(stop, min(self._at, self._end)), Place(Quoting.OTHER))
            if word == announced[2]:
                inside = ["$("] * len(self._open) + ["<<"]
                _Reader(self._text, self._places, body, inside).read()
            else:
                document = HereDocument(word, range(*announced.span(2)), body)
                self._mark_all(body, Place(Quoting.LITERAL_DOCUMENT, document=document))
        self._documents = []
