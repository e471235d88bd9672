"""Lists the manual's pages and sections, from the index that its own search uses."""

import html
import json
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.utils.html import strip_tags

from jobs.home.search.results import Result

# Of equally good matches, those in an earlier part come first. The other parts are left out.
PARTS = ("researchers/", "glossary/", "admins/")


def sections() -> list[Result]:
    index = settings.MANUAL_DIR / "search/search_index.json"
    try:
        return _read(index, index.stat().st_mtime)
    except (OSError, ValueError):  # The manual has not been built, or is being built now.
        return []


@lru_cache(maxsize=1)
def _read(index: Path, built_at: float) -> list[Result]:
    entries = json.loads(index.read_bytes())["docs"]
    titles = {each["location"]: _plain(each["title"]) for each in entries}
    found = []
    for part in PARTS:
        for each in entries:
            location = each["location"]
            page, is_section, _ = location.partition("#")
            if location.startswith(part):
                within = titles.get(page, "") if is_section else ""
                keywords = f"{within} {_plain(each['text'])}"
                found.append(
                    Result(
                        titles[location],
                        location,
                        "book-open",
                        within,
                        keywords,
                        is_in_manual=True,
                        is_elsewhere=True,
                    )
                )
    return found


def _plain(markup: str) -> str:
    return html.unescape(strip_tags(markup))
