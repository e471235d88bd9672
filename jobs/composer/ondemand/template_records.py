"""Remembers which Job Composer templates a user has imported, whatever became of the copies."""

import hashlib
import json
import posixpath
from collections.abc import Sequence

from django.contrib.auth.models import User

from jobs.clusters.connecting.connections import Connection
from jobs.composer.models import ImportedTemplate, OnDemandHome
from jobs.composer.ondemand import database
from jobs.pages import non_utf8
from scheduler.transports.files import FileInfo, Kind
from scheduler.workspace.folder import Folder, expand_home


def digest_of(entries: Sequence[FileInfo]) -> str:
    files = (each for each in entries if each.kind is not Kind.DIRECTORY)
    facts = sorted((each.name, each.size, int(each.modified)) for each in files)
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


class TemplateRecords:
    """The user's import records, for looking up the templates in one Job Composer folder."""

    def __init__(self, user: User, connection: Connection, folder: Folder) -> None:
        self._user, self._connection, self._folder = user, connection, folder
        self._listing = {each.name: each for each in folder.list()}
        self._add_unrecorded()
        self._earlier = list(ImportedTemplate.objects.filter(user=user))

    def has(self, name: str, digest: str) -> bool:
        """Return whether the template was imported before.

        `digest` is empty if it is unreadable.
        """
        path = self._path_of(name)
        for each in self._earlier:
            parent, earlier_name = posixpath.split(non_utf8.native(each.path))
            is_unchanged = bool(digest) and each.digest == digest
            # Another cluster may share this home, or have another template at the same path.
            if each.path == path and (each.cluster == self._connection.cluster.id or is_unchanged):
                return True
            was_renamed = parent == self._folder.root and earlier_name not in self._listing
            if was_renamed and is_unchanged:
                return True
        return False

    def has_namesake(self, name: str, digest: str) -> bool:
        """Return whether a different template of that name was imported on this cluster."""
        return any(
            each.cluster == self._connection.cluster.id
            and posixpath.basename(each.path) == non_utf8.portable(name)
            and each.digest not in ("", digest)
            for each in self._earlier
        )

    def add(self, name: str, digest: str) -> None:
        facts = {"cluster": self._connection.cluster.id, "path": self._path_of(name)}
        if not ImportedTemplate.objects.filter(user=self._user, digest=digest, **facts).exists():
            ImportedTemplate.objects.create(user=self._user, digest=digest, **facts)

    def _path_of(self, name: str) -> str:
        return non_utf8.portable(f"{self._folder.root}/{name}")

    def _add_unrecorded(self) -> None:
        """Add records for the templates that version 0.2.0 copied, which it only counted."""
        for home in OnDemandHome.objects.filter(user=self._user).exclude(unrecorded_templates={}):
            report, is_here = home.unrecorded_templates, home.cluster == self._connection.cluster.id
            directory = report["directory"].removesuffix(f"/{database.FILE_NAME}")
            if f"{expand_home(self._connection.files, directory)}/templates" != self._folder.root:
                continue
            older = [
                name
                for name, each in self._listing.items()
                if each.kind in (Kind.DIRECTORY, Kind.LINK)
                and not name.startswith(".")
                and each.modified <= report["finished_at"]
                and non_utf8.readable(name) not in report["left_out"]
            ]
            # If there are more templates than that version counted, it is not known which it
            # copied.
            if len(older) == report["count"] or (is_here and len(older) < report["count"]):
                for name in older:
                    self.add(name, digest="")
            if is_here:
                OnDemandHome.objects.filter(pk=home.pk).update(unrecorded_templates={})
