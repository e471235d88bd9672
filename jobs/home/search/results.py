"""One thing that a search has found, and how well it matches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jobs.home.overview.rows import JobRow


@dataclass(frozen=True)
class Result:
    title: str
    address: str
    icon: str
    detail: str = ""
    keywords: str = ""  # These words find it too, but are not shown.
    job: JobRow | None = None
    is_in_manual: bool = False  # Its address is then relative to the manual's.
    is_elsewhere: bool = False  # It opens in a new tab.

    def has(self, text: str) -> bool:
        searched = f"{self.title} {self.keywords}".casefold()
        return all(word in searched for word in text.casefold().split())

    def rank(self, text: str) -> int:
        """Return 0 for its whole title or id, 1 for the starts of its title's words, and so on."""
        title, text = self.title.casefold(), text.casefold()
        tests = [
            text in (title, self.job and self.job.scheduler_id.casefold()),
            all(re.search(rf"(?<!\w){re.escape(word)}", title) for word in text.split()),
            all(word in title for word in text.split()),
            True,
        ]
        return tests.index(True)


def matching(results: Iterable[Result], text: str) -> list[Result]:
    """Return the results that have every word of the text, with the best first."""
    return sorted((each for each in results if each.has(text)), key=lambda each: each.rank(text))
