"""Decides which files are source code, and whose content may leave the cluster."""

import binascii
import os
import re
from typing import Dict

from scheduler.snapshots.remote.answer import Message
from scheduler.snapshots.remote.git import Git

MAX_FILE_BYTES = 256 * 1024
MAX_TOTAL_BYTES = 2 * 1024**2
LINK_MODE = "120000"

# These are the reasons for which a file's content is left out.
SECRET = "secret"
LARGE = "large"
BINARY = "binary"
NO_ROOM = "no_room"
UNREADABLE = "unreadable"

_SOURCE_SUFFIXES = (
    "sh bash zsh csh sbatch slurm pbs sub submit sge lsf bsub ll dag py pyx pxd ipynb r rmd qmd jl "
    "m wl pl pm rb lua tcl awk js ts sql c h cc cpp cxx hpp cu cuh f for f77 f90 f95 f03 f08 go rs "
    "java scala stan do sas gp smk nf cwl wdl mk cmake def yml yaml toml ini cfg conf config "
    "in inp nml gjf com mdp lmp"
)
_SOURCE_NAME = re.compile(
    rf".*\.({'|'.join(_SOURCE_SUFFIXES.split())})|(gnu)?makefile|snakefile|dockerfile|in\..*"
    r"|incar|poscar|kpoints|(cmakelists|requirements.*)\.txt"
    r"|.*(config|param|setting|option|input).*\.(json|txt|xml)",
    re.IGNORECASE | re.DOTALL,
)


def is_source(path: str) -> bool:
    """Tell from its name whether a file is a program or its settings, and so not a result."""
    return bool(_SOURCE_NAME.fullmatch(os.path.basename(path)))


class Contents:
    """Collects small text files that hold no secret, up to a total size."""

    def __init__(self, request: Message) -> None:
        self.encoded: Dict[str, str] = {}
        self._room = MAX_TOTAL_BYTES
        self._secret_name = re.compile(request["secret_name"], re.IGNORECASE)
        self._secret_text = re.compile(request["secret_text"].encode(), re.I | re.MULTILINE)

    def why_not_read(self, path: str, size: int) -> str:
        *folders, name = path.split("/")
        # A folder such as .ssh holds secrets, but one called token is probably a package.
        hidden = (each for each in folders if each.startswith(".") or "secret" in each.lower())
        if any(map(self._secret_name.match, [name, *hidden])):
            return SECRET
        return LARGE if size > MAX_FILE_BYTES else ""

    def add(self, blob: str, data: bytes) -> str:
        """Keep the content, or return why it is not kept."""
        if b"\0" in data:
            return BINARY
        if blob in self.encoded:
            return ""
        if len(data) > self._room:
            return NO_ROOM
        if self._secret_text.search(data):
            return SECRET
        self._room -= len(data)
        self.encoded[blob] = binascii.b2a_base64(data).decode()
        return ""

    def add_committed(self, git: Git, versions: Dict[str, Message]) -> None:
        """Keep the contents of versions in a repository, and mark those that are not kept."""
        sizes = git.sizes(each["digest"] for each in versions.values())
        wanted, room = [], self._room
        for path, version in versions.items():
            size = sizes.get(version["digest"])
            if size is not None:
                version["omitted"] = self.why_not_read(path, size) or NO_ROOM
                if version["omitted"] == NO_ROOM and size <= room:
                    wanted.append(version)
                    room -= size
        found = git.contents(each["digest"] for each in wanted)
        for version in wanted:
            version["omitted"] = self.add(version["digest"], found[version["digest"]])
