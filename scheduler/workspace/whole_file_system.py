"""Holds the `Folder` that has all of an account's files, or those below a site's roots."""

import posixpath
from collections.abc import Sequence

from scheduler.model.errors import Refused
from scheduler.transports.files import FileInfo, Files, check_path
from scheduler.workspace.folder import Folder, RecordDraft, is_within


class WholeFileSystem(Folder):
    """Its paths are absolute, or as typed in the home directory. `roots` are real paths."""

    def __init__(self, files: Files, roots: Sequence[str], record_draft: RecordDraft) -> None:
        super().__init__(files, "/", record_draft)
        self.real_root = "/"
        self.roots = roots

    def split(self, path: str) -> Sequence[str]:
        if not check_path(path).startswith("/"):
            is_tilde = path == "~" or path.startswith("~/")
            path = f"{self.files.home()}/{path[is_tilde:]}"
        return [part for part in posixpath.normpath(path).split("/") if part]

    def standard(self, path: str) -> str:
        return self.absolute(path)

    def reaches(self, place: str) -> bool:
        return any(is_within(place, root) for root in self.roots)

    def locate(self, path: str) -> str:
        if not self.reaches(place := self.files.resolve(self.absolute(path))):
            raise Refused(f"Files reaches only {', '.join(self.roots)}, and not {place}.")
        return place

    def follow(self, path: str) -> tuple[str, FileInfo]:
        if self.reaches("/"):
            return super().follow(path)
        return (place := self.locate(path)), self.files.stat(place)

    def _locate_name(self, path: str) -> str:
        parent, name = posixpath.split(self.absolute(path))
        place = posixpath.join(self.locate(parent), name)
        if any(is_within(kept, place) for kept in (self.files.home(), *self.roots)):
            raise Refused(f"{place} cannot be renamed here.")
        return place
