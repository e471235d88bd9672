"""Finds the name that was probably meant by a misspelt option, for every scheduler's scripts."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NamedTuple


class Suggestion(NamedTuple):
    names: tuple[str, ...] = ()  # There are several only if they are equally likely.
    is_certain: bool = False  # Whether the script may be corrected without asking.

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """The names that a scheduler knows, and how near to one a word must be to be taken for it.

    Likeness is `difflib`'s ratio, from 0 to 1.
    """

    names: Collection[str] = ()
    # What other schedulers call the same things, which no likeness of spelling would find.
    synonyms: Mapping[str, str] = field(default_factory=dict)
    # A word that is this much like a name is probably meant for it.
    likely: float
    # A word that is this much like one name alone is certainly meant for it.
    certain: float | None = None
    # A word is also certainly meant for a name from which it differs only in case, or in these.
    ignored_characters: str = ""
    # Likeness is judged on the word as written, and not in lower case.
    is_case_sensitive: bool = False
    # A synonym is also recognised when it is misspelt.
    allows_misspelt_synonyms: bool = False

    def suggest(self, word: str) -> Suggestion:
        """Return the name that the word was probably meant for. The result is false if none is."""
        if word in self.names:
            return Suggestion((word,), is_certain=True)
        bare = self._bare(word)
        if variants := sorted(name for name in self.names if self._bare(name) == bare):
            return Suggestion(tuple(variants), is_certain=len(variants) == 1)
        word = word if self.is_case_sensitive else word.lower()
        if word in self.synonyms:
            return Suggestion((self.synonyms[word],))
        candidates = [*self.names, *(self.synonyms if self.allows_misspelt_synonyms else ())]
        if not (close := get_close_matches(word, candidates, cutoff=self.likely)):
            return Suggestion()
        closest = get_close_matches(word, close, cutoff=self.certain) if self.certain else []
        return Suggestion((self.synonyms.get(close[0], close[0]),), is_certain=len(closest) == 1)

    def _bare(self, word: str) -> str:
        for character in self.ignored_characters:
            word = word.replace(character, "")
        return word.lower()


def with_suggestion(message: str, name: str) -> str:
    """Add "Did you mean …?" to the message, unless there is no name to suggest."""
    return f"{message} Did you mean {name}?" if name else message


def replace_once(pattern: str | re.Pattern[str], replacement: str, line: str) -> str | None:
    """Return the corrected line, or None unless the pattern is found in it exactly once."""
    corrected, count = re.subn(pattern, lambda match: replacement, line)
    return corrected if count == 1 else None
