"""Confines the reading of a site's templates, which the portal does with its own account."""

import posixpath

from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo
from scheduler.workspace.folder import Folder, is_within, normalize


class SiteTemplates(Folder):
    """The directory that holds a site's templates."""

    def subfolder(self, name: str) -> Folder:
        return _SiteTemplate(self, name)


class _SiteTemplate(Folder):
    """One of a site's templates.

    Its links may lead only to what is meant for users, and never to the portal's secrets.
    """

    def __init__(self, templates: SiteTemplates, name: str) -> None:
        super().__init__(templates.files, f"{templates.root}/{name}")
        self._templates, self._name = templates, name

    def subfolder(self, name: str) -> Folder:
        return _SiteTemplate(self._templates, f"{self._name}/{name}")

    def follow(self, path: str) -> tuple[str, FileInfo]:
        place = self.files.resolve(posixpath.join(self.root, normalize(path)))
        # A relative path that starts with a dot is the directory itself, something outside it, or a
        # hidden name such as .git.
        is_offered = not posixpath.relpath(place, self._templates.real_root).startswith(".")
        if not (is_offered or is_within(place, self.real_root)):
            raise Refused(
                f"{path} is a link that leads out of the site's templates, so it is not read. "
                "Ask those who run the portal to put its content in the template."
            )
        return place, self.files.stat(place)
