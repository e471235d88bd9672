"""Keeps a request inside its roots, wherever links may lead."""

import errno
import os
import re

from scheduler.file_agent.remote.wire import Message, Problem

TRASH_PREFIX = ".jobdeck-trash-"
_JOBDECKS_OWN = re.compile(r"\.jobdeck(-[0-9a-f]{16}\.part)?\Z")


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


class Bounds:
    """With `is_job`, the one root is a job's or a template's directory.

    Jobdeck's own files are then hidden, and a link may lead out to a file that is only read.
    """

    def __init__(self, described: Message) -> None:
        self._roots = [os.path.realpath(each) for each in described["roots"]]
        self._is_job = described["is_job"]

    def real(self, path: str) -> str:
        """Return the path with every link followed."""
        place = os.path.realpath(path)
        for root in self._roots:
            if is_within(place, root):
                for name in place[len(root) :].split("/"):
                    self.check_name(name)
                return place
        if self._is_job:
            raise Problem(f"{path} leads out of this directory through a link, to {place}.")
        raise Problem(f"Files reaches only {', '.join(self._roots)}, and not {place}.")

    def readable(self, path: str) -> str:
        return os.path.realpath(path) if self._is_job else self.real(path)

    def entry(self, path: str) -> str:
        """Return the real path, but follow a link at its end only if a slash comes after it."""
        parent, name = os.path.split(path)
        if not name or (os.path.realpath(path) in self._roots and not os.path.islink(path)):
            return self.real(path)
        self.check_name(name)
        return os.path.join(self.real(parent), name)

    def removable(self, path: str) -> str:
        place = self.entry(path.rstrip("/") or "/")
        home = os.path.realpath(os.path.expanduser("~"))
        if any(is_within(kept, place) for kept in (home, *self._roots)):
            raise Problem("This directory cannot be moved or deleted here. What is in it can.")
        return place

    def check_name(self, name: str) -> None:
        if self._is_job and not self.shows(name):
            raise Problem(f"{name} is kept for Jobdeck's own use.", errno.EPERM)

    def lists(self, name: str) -> bool:
        """A trash is listed, so that none can take space unseen. It is never walked into."""
        return self.shows(name) or not self._is_job

    def shows(self, name: str) -> bool:
        return not (name.startswith(TRASH_PREFIX) or (self._is_job and _JOBDECKS_OWN.match(name)))
