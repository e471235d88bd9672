"""Converts OnDemand's announcements and its message of the day."""

from pathlib import Path
from typing import Any

import tomlkit
from markdown_it import MarkdownIt

from jobs.centre.ondemand.dashboard import RUBY, Dashboard, load_yaml, read_text
from jobs.clusters.config.yaml_files import NO, YES
from scheduler.model.errors import Refused

LEVELS = ("warning", "info", "success", "danger")  # OnDemand takes the first for any other.
KNOWN_KEYS = {"msg", "message", "type", "id", "dismissible", "required", "global"}
MOTD_FORMATS = {"markdown": "markdown", "osc": "markdown"}


def announcements_and_terms(dashboard: Dashboard) -> tuple[list[dict[str, Any]], str]:
    """Return the announcements, and the text of those that are required, which become terms."""
    announcements: list[dict[str, Any]] = []
    terms: list[str] = []
    for file in _announcement_files(dashboard):
        name = dashboard.name_of(file)
        try:
            keys = _announcement(file)
        except Refused as problem:
            dashboard.note(name, f"left out. {problem}")
            continue
        is_required = str(keys.get("required")).lower() in YES
        if not (text := dashboard.text(name, keys.get("message") or keys.get("msg"))):
            advice = " Nobody is asked to accept it until you add it as terms." * is_required
            dashboard.note(name, f"left out, since it has no plain message.{advice}")
            continue
        if unused := sorted(set(keys) - KNOWN_KEYS):
            dashboard.note(name, f"Jobdeck has no use for {', '.join(unused)}.")
        if _has_html(text):
            dashboard.note(name, "it has HTML, which is shown as typed. Rewrite it in Markdown.")
        entry = {
            "text": tomlkit.string(text, multiline="\n" in text),
            "level": keys["type"] if keys.get("type") in LEVELS else LEVELS[0],
            **({"dismissible": False} if str(keys.get("dismissible")).lower() in NO else {}),
        }
        if is_required:
            terms.append(text)
        elif entry not in announcements and dashboard.accepts(name, {"announcements": [entry]}):
            announcements.append(entry)
    return announcements, "\n\n---\n\n".join(dict.fromkeys(terms))


def _has_html(text: str) -> bool:
    blocks = MarkdownIt().parse(text)
    tokens = [*blocks, *(each for block in blocks for each in block.children or ())]
    return any(each.type in ("html_block", "html_inline") for each in tokens)


def _announcement_files(dashboard: Dashboard) -> list[Path]:
    if dashboard.take("announcement_path"):
        dashboard.note(
            "announcement_path", "left out. Copy those files to announcements.d, and import again."
        )
    single = [dashboard.root / name for name in ("announcement.md", "announcement.yml")]
    return [*filter(Path.exists, single), *dashboard.files_in("announcements.d")]


def _announcement(file: Path) -> dict[str, Any]:
    if file.suffix == ".md":
        return {"message": "\n".join(read_text(file).splitlines())}
    if file.suffix != ".yml":
        raise Refused("OnDemand reads only .md and .yml files there.")
    keys = load_yaml(file)
    if str(keys.get("global")).lower() in NO:
        raise Refused("It is for one app only.")
    if RUBY in str(keys.get("required")):
        raise Refused("ERB, which is not run, decides whether it is required.")
    return keys


def motd_keys(dashboard: Dashboard) -> dict[str, str]:
    path = dashboard.variables.pop("MOTD_PATH", "")
    kind = dashboard.variables.pop("MOTD_FORMAT", "")
    if not path:
        return {}
    if kind == "rss" or kind.endswith("_erb") or not path.startswith("/"):
        dashboard.note(
            "MOTD_PATH", "left out. Jobdeck shows a file of text or Markdown, but no feed or ERB."
        )
        return {}
    keys = {"motd_format": MOTD_FORMATS.get(kind, "text")}
    if path == "/etc/motd":
        dashboard.note("MOTD_PATH", "Jobdeck reads /etc/motd on each cluster's login node.")
        return {"motd": path, **keys}
    dashboard.note(
        "MOTD_PATH",
        f"Jobdeck's workers read {path} on their own machine. "
        "If it is on the login nodes instead, rename the key portal_motd to motd.",
    )
    return {"portal_motd": path, **keys}
