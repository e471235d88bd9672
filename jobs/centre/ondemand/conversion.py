"""Makes centre.toml and the files that it names from the settings of OnDemand's dashboard."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomlkit

from jobs.centre import logos
from jobs.centre.centre_file import read_small_file
from jobs.centre.ondemand import messages
from jobs.centre.ondemand.dashboard import ENV_FILE, Dashboard

TERMS_FILE = "terms.md"
LOGO_FILES = {
    "image/png": "logo.png",
    "image/jpeg": "logo.jpg",
    "image/webp": "logo.webp",
    logos.SVG: "logo.svg",
}
OLDER_COLOUR_VARIABLES = ("BOOTSTRAP_NAVBAR_DEFAULT_BG", "BOOTSTRAP_NAVBAR_INVERSE_BG")
DARK_BAR = "#53565a"  # OnDemand's bar has this colour unless the site sets another.
HELP_VARIABLES = {
    "OOD_DASHBOARD_DOCS_URL": "Documentation",
    "OOD_DASHBOARD_SUPPORT_URL": "Contact support",
    "OOD_DASHBOARD_PASSWD_URL": "Change password",
    "OOD_DASHBOARD_2FA_URL": "Two-factor authentication",
}


def convert(dashboard: Dashboard, public: Path) -> dict[str, bytes]:
    """Return the files to write, by name. What is left out is added to the dashboard's notes."""
    files: dict[str, bytes] = {}
    colour = dashboard.take("brand_bg_color", *OLDER_COLOUR_VARIABLES)
    keys = {
        **_valid(dashboard, "dashboard_title", "name", dashboard.take("dashboard_title")),
        **_valid(dashboard, "brand_bg_color", "colour", colour),
    }
    keys |= _logo(dashboard, public, keys.get("colour"), files)
    keys |= _valid(dashboard, "support_ticket.email.to", "help_desk", _help_desk(dashboard))
    keys |= messages.motd_keys(dashboard)
    announcements, terms = messages.announcements_and_terms(dashboard)
    if terms:
        keys["terms"], files[TERMS_FILE] = TERMS_FILE, f"{terms}\n".encode()
    help_items = [
        {"title": title, "url": url}
        for name, title in HELP_VARIABLES.items()
        if (url := dashboard.variables.pop(name, ""))
    ]
    lists = {
        "links": _links(dashboard, "nav_bar"),
        "help_links": _links(dashboard, "help_menu", "help_bar", more=help_items),
        "announcements": announcements,
    }
    keys |= {key: items for key, items in lists.items() if items}
    _note_the_rest(dashboard)
    return files | {"centre.toml": tomlkit.dumps(keys).encode()} if keys else {}


def _valid(dashboard: Dashboard, name: str, key: str, value: object) -> dict[str, Any]:
    """Return the key with its value if Jobdeck would accept that, or else add a note."""
    text = dashboard.text(name, value)
    return {key: text} if text and dashboard.accepts(name, {key: text}) else {}


def _logo(
    dashboard: Dashboard, public: Path, colour: str | None, files: dict[str, bytes]
) -> dict[str, str]:
    keys: dict[str, str] = {}
    is_light = dashboard.take("navbar_type") in ("light", "default")
    for name in ("dashboard_header_img_logo", "dashboard_logo"):
        if not (address := dashboard.text(name, dashboard.take(name))):
            continue
        if keys:
            dashboard.note(name, "left out. Jobdeck has one logo, and takes that of the bar.")
            continue
        try:
            content = _public_file(address, public)
            keys["logo"] = LOGO_FILES[logos.media_type_of(content)]
        except ValueError as problem:
            advice = "Copy the picture beside centre.toml, and name it as logo."
            dashboard.note(name, f"left out, since {address} {problem}. {advice}")
            continue
        files[keys["logo"]] = content
        # The bar's logo is often white, as it was drawn for the bar's colour.
        if name == "dashboard_header_img_logo" and (colour or not is_light):
            keys["logo_background"] = colour or DARK_BAR
    return keys


def _public_file(address: str, public: Path) -> bytes:
    url = urlsplit(address)
    path = unquote(url.path)
    if url.netloc or not path.startswith("/public/") or ".." in path.split("/"):
        raise ValueError("is not in OnDemand's /public/")
    try:
        return read_small_file(public / path.removeprefix("/public/").lstrip("/"))
    except ValueError as problem:
        raise ValueError(f"in {public} {problem}") from None


def _help_desk(dashboard: Dashboard) -> object:
    ticket = dashboard.keys.pop("support_ticket", None)
    email = ticket.pop("email", None) if isinstance(ticket, dict) else None
    address = email.pop("to", None) if isinstance(email, dict) else None
    rest = [f"email.{key}" for key in email] if isinstance(email, dict) else []
    if rest := rest + (list(ticket) if isinstance(ticket, dict) else []):
        dashboard.note(
            "support_ticket",
            f"Jobdeck has no use for {', '.join(rest)}. It sends e-mail by JOBDECK_SMTP_URL.",
        )
    return address[0] if isinstance(address, list) and len(address) == 1 else address


def _links(dashboard: Dashboard, *names: str, more: list[Any] | None = None) -> list[Any]:
    links = []
    menus = {ENV_FILE: more or [], **{name: dashboard.keys.pop(name, None) for name in names}}
    for name, menu in menus.items():
        for item in _items(menu):
            link = _link(dashboard, name, item)
            if link and link not in links:
                links.append(link)
    return links


def _items(menu: object) -> Iterator[object]:
    """Yield the items of a menu and of the menus within it, without the headings of groups."""
    for item in menu if isinstance(menu, list) else [menu]:
        if isinstance(item, dict) and "links" in item:
            yield from _items(item["links"])
        elif item and not (isinstance(item, dict) and set(item) == {"group"}):
            yield item


def _link(dashboard: Dashboard, menu: str, item: object) -> dict[str, Any] | None:
    keys = item if isinstance(item, dict) else {"title": item}
    name = f"{menu}, “{keys.get('title') or next(iter(keys.values()))}”"
    url = keys.get("url")
    if not url or (isinstance(url, str) and re.match(r"/(?!/)", url)):
        dashboard.note(name, "left out, since it leads to a part of OnDemand.")
        return None
    link = {"title": keys.get("title") or url, "url": url}
    if all(dashboard.text(name, value) for value in link.values()):
        return link if dashboard.accepts(name, {"links": [link]}) else None
    return None


def _note_the_rest(dashboard: Dashboard) -> None:
    """Name what was not taken, but give no value, since one may be a secret."""
    if dashboard.take("allowlist_path", "WHITELIST_PATH"):
        dashboard.note(
            "OOD_ALLOWLIST_PATH",
            "left out. To confine Files, set file_roots for each cluster in the clusters file.",
        )
    for file in dashboard.files_in("apps/dashboard/initializers"):
        dashboard.note(
            dashboard.name_of(file),
            "it is Ruby, which is not run. Name favourite folders as places in the clusters file.",
        )
    for folder in ("apps/dashboard/views", "locales"):
        if dashboard.files_in(folder):
            dashboard.note(folder, "left out. Jobdeck's pages and their words are its own.")
    for name, unused in (("ondemand.d", dashboard.keys), (ENV_FILE, dashboard.variables)):
        if unused:
            dashboard.note(name, f"Jobdeck has no use for {', '.join(unused)}.")
