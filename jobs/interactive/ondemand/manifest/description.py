"""Reads what the gallery shows of an app: its name, notes, categories, cluster and icon."""

import re

from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.source import app_directory
from jobs.interactive.ondemand.source.app_directory import File
from jobs.interactive.ondemand.source.yaml_tree import Node

MAX_ICON_BYTES = 256 * 1024
MANIFEST_KEYS = ("name", "description", "category", "subcategory", "icon", "role")
FORM_KEYS = ("title", "description", "icon", "cluster", "form", "attributes", "cacheable")
# These are Jobdeck's icons for the names from Font Awesome that apps commonly have.
ICONS = {
    "desktop": "computer-desktop",
    "laptop": "computer-desktop",
    "terminal": "command-line",
    "code": "code-bracket",
    "book": "book-open",
    "flask": "beaker",
    "cog": "cog-6-tooth",
    "cogs": "cog-6-tooth",
    "gear": "cog-6-tooth",
    "chart-bar": "chart-bar",
    "chart-line": "presentation-chart-line",
    "database": "circle-stack",
    "globe": "globe-alt",
    "cube": "cube",
    "calculator": "calculator",
    "eye": "eye",
}


def keys_of(manifest: Node, form: Node, report: Report) -> dict[str, str]:
    """Return the keys of Jobdeck's manifest. The form's title and description come first."""
    for document, known in ((manifest, MANIFEST_KEYS), (form, FORM_KEYS)):
        document.report_ruby(report)
        document.report_other_keys(known, report)
    categories = (manifest[key].text.strip() for key in ("category", "subcategory"))
    notes = form["description"].text or manifest["description"].text
    keys = {
        "name": form["title"].text or manifest["name"].text,
        "notes": notes,
        "category": ", ".join(each for each in categories if each not in ("", "Interactive Apps")),
        "host": _cluster(form["cluster"], report),
    }
    return {key: text.strip() for key, text in keys.items() if text.strip()}


def _cluster(cluster: Node, report: Report) -> str:
    names = [name for each in cluster.items or [cluster] if (name := each.text)]
    if len(cluster.items) <= 1 and names and re.fullmatch(r"[\w.-]+", names[0]):
        return names[0]
    if names and names != ["*"]:
        report.add(
            cluster.location,
            "A template is for one cluster or for all, so this app is offered on all. "
            "To restrict it, set `host` in a copy for each cluster.",
        )
    return ""


def picture_of(icon: File, report: Report) -> bytes | None:
    if icon.size > MAX_ICON_BYTES:
        report.add(icon.at(), "This icon is over 256 KiB. Add a smaller one as `app.icon`.")
        return None
    return app_directory.as_bytes(icon.text()) if icon.name.endswith(".svg") else icon.data()


def named_icon(icon: Node, report: Report) -> str:
    name = ICONS.get(icon.text.rpartition("://")[2], "")
    if icon.text and not name:
        report.add(
            icon.location, f"Jobdeck lacks the icon {excerpt(icon.text)}. Set `app.icon` to a file."
        )
    return name
