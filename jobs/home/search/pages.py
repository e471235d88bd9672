"""Lists the portal's pages that a user may open, and the centre's links."""

from collections.abc import Iterator

from django.conf import settings
from django.urls import reverse

from jobs.active.access.viewer import Viewer
from jobs.centre import config
from jobs.composer.projects import grouping
from jobs.home.search.results import Result

# Each page has its title, its route, its icon, and other words that find it.
FOR_EVERYONE = [
    ("Home", "home", "home", "first page dashboard"),
    ("My Jobs", "composer:list", "briefcase", "composer"),
    ("New Job", "composer:new", "plus", "templates create submit"),
    ("Projects", "composer:projects", "folder", ""),
    ("Active Jobs", "active:list", "queue-list", "queue running"),
    ("History", "active:history", "clock", "past ended"),
    ("Apps", "interactive:page", "window", "interactive sessions"),
    ("Files", "files:page", "folder-open", "upload download"),
    ("Clusters", "clusters:list", "server-stack", "queues partitions"),
    ("Core and GPU hours", "usage:hours", "chart-bar", "usage accounting report"),
    ("API tokens", "tokens", "key", ""),
]
TERMINAL = ("Terminal", "terminal:page", "command-line", "shell ssh")
TERMS = ("Terms of use", "centre:terms", "document-check", "")
ACCEPTANCES = ("Who has accepted the terms", "centre:acceptances", "document-check", "admin")
FOR_ADMINS = [
    ("Announcements", "centre:announcements", "megaphone", "admin"),
    ("Apps and terminals in use", "in_use:page", "users", "admin idle"),
    ("Audit log", "audit", "clipboard-document-list", "admin"),
]


def main_pages(viewer: Viewer) -> list[Result]:
    listed = list(FOR_EVERYONE)
    if any(each.terminals for each in viewer.clusters.values()):
        listed.append(TERMINAL)
    if config.current().terms:
        listed += [TERMS, ACCEPTANCES] if viewer.is_admin else [TERMS]
    if viewer.is_admin:
        listed += FOR_ADMINS
    return [
        Result(title, reverse(route), icon, keywords=words) for title, route, icon, words in listed
    ]


def of_user(viewer: Viewer) -> Iterator[Result]:
    yield from main_pages(viewer)
    yield from _of_clusters(viewer)
    for project in grouping.projects_of(viewer.user):
        yield Result(project.name, project.get_absolute_url(), "folder", "Project")
    centre = config.current()
    for link in (*centre.links, *centre.help_links):
        yield Result(
            link.title, link.url, "arrow-top-right-on-square", centre.name, is_elsewhere=True
        )


def _of_clusters(viewer: Viewer) -> Iterator[Result]:
    listed = [
        ("{}", "usage:cluster", "server-stack", "cluster nodes free quota fair share"),
        ("Software on {}", "software:page", "cube", "modules environments"),
        ("Deleted files on {}", "files:deleted", "trash", "trash restore"),
    ]
    if viewer.is_admin or not settings.SITE:
        listed.append(("Report on {}", "usage:report", "chart-bar", "usage"))
    for cluster in viewer.clusters.values():
        for title, route, icon, keywords in listed:
            address = reverse(route, args=[cluster.id])
            yield Result(title.format(cluster.title), address, icon, "", f"{cluster.id} {keywords}")
