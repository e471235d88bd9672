"""A site's templates, which the portal reads with its own account on behalf of every user."""

import posixpath

from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo
from scheduler.workspace.folder import Folder, is_within, normalize


class SiteTemplates(Folder):
    """The directory that holds them."""

    def subfolder(self, name: str) -> Folder:
        return _SiteTemplate(self, name)


class _SiteTemplate(Folder):
    """A link is followed only to what is meant for users, and never to the portal's secrets."""

    def __init__(self, templates: SiteTemplates, name: str) -> None:
        super().__init__(templates.files, f"{templates.root}/{name}")
        self._templates = templates

    def follow(self, path: str) -> tuple[str, FileInfo]:
        place = self.files.resolve(posixpath.join(self.root, normalize(path)))
        # A name with a dot in front is the directory itself, its parent, or one such as .git.
        is_offered = not posixpath.relpath(place, self._templates.real_root).startswith(".")
        if not (is_offered or is_within(place, self.real_root)):
            raise Refused(
                f"{path} is a link that leads out of the site's templates, so it is not read. "
                "Ask those who run the portal to put its content in the template."
            )
        return place, self.files.stat(place)
