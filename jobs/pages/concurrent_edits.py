"""Saves a form whose subject may have been changed elsewhere since the form was opened.

The form carries the values that it was opened with. Only the fields that the user has changed are
saved, and the user is asked about those that were also changed elsewhere.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from django.http import QueryDict

from scheduler.model.errors import Conflict, Refused

# A form's values by field name. A field that is left out counts as empty.
FormValues = Mapping[str, str]


def on_one_line(field: str, text: str) -> object:
    """Return the text as a browser sends it back from a field of one line."""
    return re.sub("[\r\n]", "", text)


@dataclass(frozen=True)
class Difference:
    """A field that was changed elsewhere, as templates/pages/changed_elsewhere.html shows it."""

    label: str
    stored: str
    typed: str
    is_conflict: bool


@dataclass(frozen=True)
class Edit:
    """A form's values in three versions: as opened, as the user sent them, and as now stored."""

    opened: FormValues
    typed: FormValues  # This has only the fields that were sent.
    stored: FormValues
    # This function returns equal results for two spellings of the same value.
    meaning: Callable[[str, str], object] = on_one_line

    @classmethod
    def posted(
        cls,
        data: QueryDict,
        typed: FormValues,
        stored: FormValues,
        meaning: Callable[[str, str], object] = on_one_line,
    ) -> Self:
        """Return the edit of a posted form.

        If the user has answered a conflict, that answer replaces the values that the form was
        opened with.
        """
        carried = data.get("resolved") or data.get("opened")
        return cls(_read(carried) if carried else stored, typed, stored, meaning)

    @cached_property
    def changes(self) -> dict[str, str]:
        return {
            field: text
            for field, text in self.typed.items()
            if self._differs(field, self.typed, self.opened)
        }

    @property
    def merged(self) -> dict[str, str]:
        """The values that would be stored after saving."""
        return {**self.stored, **self.changes}

    @cached_property
    def changed_elsewhere(self) -> list[str]:
        """The fields whose stored values differ both from those opened and from those typed."""
        shown = {**self.opened, **self.typed}
        return [
            field
            for field in {**self.stored, **self.typed}
            if self._differs(field, self.stored, self.opened)
            and self._differs(field, self.stored, shown)
        ]

    @property
    def conflicts(self) -> list[str]:
        return [field for field in self.changed_elsewhere if field in self.changes]

    def refuse_if_conflicting(self, stored: FormValues) -> None:
        """Raise `Conflict` if the edit conflicts with the values read under the row's lock."""
        if replace(self, stored=stored).conflicts:
            raise Conflict("That was just changed elsewhere too. Save again to see how.")

    def differences(self, labels: FormValues, words: FormValues | None = None) -> list[Difference]:
        """Return the fields that were changed elsewhere, for showing to the user.

        `words` maps stored values that would mean nothing to the user to the text to show instead.
        """

        def shown(text: str) -> str:
            return (words or {}).get(text, ", ".join(text.splitlines()))

        return [
            Difference(
                label=labels[field],
                stored=shown(self.stored.get(field, "")),
                typed=shown(self.typed.get(field, "")),
                is_conflict=field in self.changes,
            )
            for field in self.changed_elsewhere
            if field in labels
        ]

    @property
    def as_opened(self) -> str:
        return json.dumps(self.opened)

    @property
    def with_mine(self) -> str:
        """The value of the button that overwrites the conflicting values that the user was shown.

        A value that is stored after that causes a new conflict.
        """
        return self._opened_with(self.stored)

    @property
    def with_theirs(self) -> str:
        """The value of the button that keeps the stored values of the conflicting fields."""
        return self._opened_with(self.typed)

    def _opened_with(self, texts: FormValues) -> str:
        return json.dumps({**self.opened, **{each: texts.get(each, "") for each in self.conflicts}})

    def _differs(self, field: str, one: FormValues, other: FormValues) -> bool:
        first, second = one.get(field, ""), other.get(field, "")
        return first != second and self.meaning(field, first) != self.meaning(field, second)


def _read(carried: str) -> FormValues:
    try:
        opened = json.loads(carried)
    except (ValueError, RecursionError):
        opened = None
    if not isinstance(opened, dict) or not all(isinstance(each, str) for each in opened.values()):
        raise Refused("The form arrived damaged. Reload the page and try again.")
    return opened
