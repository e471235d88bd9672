"""Reads what one page of a list has, and shares it between the viewers who have the same list.

After a poll, every open list is refreshed, and many of them are the same list of everyone's jobs.
"""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

from django.core.paginator import Page, Paginator

from jobs.active.access.viewer import Viewer
from jobs.active.entries import entry_counts
from jobs.active.lists import broad_searches, grouping
from jobs.active.lists.array_matches import ArrayMatches
from jobs.active.lists.matching import Matching
from jobs.active.lists.paging import PagedRows
from jobs.active.views.parameters import PAGE_SIZE, PageParameters

SHARED_PAGES = 50


@dataclass(frozen=True)
class Contents:
    """The counts of a list and one page of it. Several threads may read it, so none changes it."""

    by_state: Mapping[str, int] | None  # It is None while the rows have not been counted.
    arrays: ArrayMatches
    page: Page[Any]  # It has entries, or groups if the jobs are counted by one of their fields.
    most_tasks: int = 0  # The number of tasks in the largest group.


def read(
    matching: Matching, viewer: Viewer, parameters: PageParameters, *, is_refresh: bool
) -> Contents:
    """Return the page's contents, which for a list of everyone's jobs are read once a revision."""
    is_common = matching.filters.scope == "all" and viewer.sees_everyone
    # A refresh is repeated when the revision grows. A whole page must not lack what is uncounted.
    if not (is_common and (is_refresh or (matching.active and entry_counts.are_current()))):
        return _read(matching, viewer, parameters)
    address = (matching.active, matching.filters, parameters.by, parameters.page)
    # A poll that fails halfway has changed entries, but not the revision.
    polls = tuple(
        (each.cluster, each.revision, each.attempted_at) for each in viewer.statuses.values()
    )
    return _shared_page(address, polls).get(lambda: _read(matching, viewer, parameters))


def read_uncounted(matching: Matching) -> Contents | None:
    """Return the first page without the counts if those would take long, and otherwise None."""
    if not (found := broad_searches.first_rows(matching, PAGE_SIZE)):
        return None
    rows, arrays = found
    return Contents(None, arrays, Paginator(rows, PAGE_SIZE).page(1))


def _read(matching: Matching, viewer: Viewer, parameters: PageParameters) -> Contents:
    rows = PagedRows(matching)
    if parameters.by:
        groups = grouping.count_by(parameters.by, matching.filters, viewer, active=matching.active)
        page = Paginator(groups, PAGE_SIZE).get_page(parameters.page)
        return Contents(rows.by_state, rows.arrays, page, groups[0].tasks if groups else 0)
    entries = Paginator(cast(Sequence[Any], rows), PAGE_SIZE).get_page(parameters.page)
    entries.object_list = [matching.as_listed(each) for each in entries]
    return Contents(rows.by_state, rows.arrays, entries)


class _SharedPage:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._contents: Contents | None = None

    def get(self, read_contents: Callable[[], Contents]) -> Contents:
        """Return the contents, which the first caller reads while the others wait."""
        with self._lock:
            self._contents = self._contents or read_contents()
            return self._contents


@lru_cache(SHARED_PAGES)
def _shared_page(address: Hashable, polls: Hashable) -> _SharedPage:
    return _SharedPage()
