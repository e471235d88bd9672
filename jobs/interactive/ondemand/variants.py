"""Finds the forms of an app. With variants, OnDemand shows each of them in place of the app."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from jobs.interactive.ondemand.app_directory import AppDirectory, File, entries
from scheduler.model.errors import TooLarge

MAX_VARIANTS = 100
FORM_NAMES = ("form.yml", "form.yml.erb")
_SITE_APPS = ("var", "www", "ood", "apps", "sys")
_VARIANT = re.compile(r"(?s)([^.].*)\.yml(\.erb)?")


@dataclass(frozen=True)
class Variant:
    name: str
    directory: AppDirectory
    file_name: str

    def find_beside(self, name: str) -> File | None:
        return self.directory.find(posixpath.join(posixpath.dirname(self.file_name), name))


def of(app: AppDirectory) -> list[Variant]:
    """Return the variants in the site's configuration, or else those in the app's local/."""
    site = _site_configuration(app.path.absolute())
    if site and site.is_dir():
        directory, names = AppDirectory(site), entries(site)
    else:
        directory, names = app, app.names_in("local")
    found = {
        named[1]: Variant(named[1], directory, name)
        for name in names
        if (named := _VARIANT.fullmatch(posixpath.basename(name)))
    }
    if len(found) > MAX_VARIANTS:
        raise TooLarge(f"It has more than {MAX_VARIANTS} variants.")
    return list(found.values())


def _site_configuration(app: Path) -> Path | None:
    """Return /etc/ood/config/apps/APP for one of a site's apps, also in a copy of both trees."""
    if app.parent.parts[-len(_SITE_APPS) :] != _SITE_APPS:
        return None
    return app.parents[len(_SITE_APPS)] / "etc/ood/config/apps" / app.name
