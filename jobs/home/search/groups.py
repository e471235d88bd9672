"""Searches every kind of thing, and puts the kind with the best match first."""

from dataclasses import dataclass

from jobs.active.access.viewer import Viewer
from jobs.home.search import job_results, manual, pages, sources
from jobs.home.search.results import Result, matching


@dataclass(frozen=True)
class Found:
    groups: list[tuple[str, list[Result]]]  # Each kind that has results, with its title.
    unread: list[str]  # Each message names something that could not be searched.

    @property
    def count(self) -> int:
        return sum(len(results) for _, results in self.groups)


def search(viewer: Viewer, text: str, most_of_a_kind: int) -> Found:
    """Return what has every word of the text. Without a text, return the portal's main pages."""
    if not text:
        return Found([("Pages", pages.main_pages(viewer))], [])
    offered = sources.of_user(viewer)
    kinds = {
        "Pages": matching(pages.of_user(viewer), text),
        "Apps": matching([*sources.running_apps(viewer), *offered.apps], text),
        "Jobs": job_results.find(viewer, text, most_of_a_kind),
        "Templates": matching(offered.templates, text),
        "Places": [*sources.typed_path(viewer, text), *matching(offered.places, text)],
    }
    groups = sorted(
        ((title, results) for title, results in kinds.items() if results),
        key=lambda group: group[1][0].rank(text),
    )
    if sections := matching(manual.sections(), text):
        groups.append(("Manual", sections))
    return Found([(title, each[:most_of_a_kind]) for title, each in groups], offered.unread)
