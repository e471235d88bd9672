"""Finds the job scripts in a directory and its folders, the likeliest first."""

import posixpath
import re
from dataclasses import dataclass
from enum import StrEnum

from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import own_folders
from jobs.composer.files.script_names import SCHEDULERS_SUFFIXES
from jobs.pages import non_utf8
from scheduler.workspace import script_search

JOB_SUFFIXES = (".dag", ".pbs", *SCHEDULERS_SUFFIXES, ".slrm", ".qsub", ".condor")
SHELL_SUFFIXES = (".sh", ".bash", ".job", ".batch")
_ANY_DIRECTIVE = re.compile(r"(?m)^#(SBATCH|PBS|BSUB|MSUB|\$ +-| ?@ +\w)")
_SHELL = re.compile(r"#!.*\b(ba|da|k|z|t?c)?sh\b")


class ScriptKind(StrEnum):
    """The kinds of script, in the order in which they are offered."""

    JOB = "job"  # It has directives for the cluster's scheduler.
    OTHER_SCHEDULER = "other-scheduler"
    PLAIN = "plain"


@dataclass(frozen=True)
class FoundScript:
    path: str  # This is encoded by jobs.pages.non_utf8.portable.
    kind: ScriptKind


@dataclass(frozen=True)
class FoundScripts:
    scripts: list[FoundScript]
    is_partial: bool = False


def in_directory(connection: Connection, directory: str) -> FoundScripts:
    suffixes = (*JOB_SUFFIXES, *SHELL_SUFFIXES)
    found = script_search.search(
        connection.transport.run, directory, suffixes, [own_folders.PARENT]
    )
    kinds = {path: _kind_of(path, head, connection) for path, head in found.heads.items()}

    def order(script: FoundScript) -> tuple[object, ...]:
        suffix = posixpath.splitext(script.path)[1]
        return (
            list(ScriptKind).index(script.kind),
            script.path.count("/"),
            suffixes.index(suffix) if suffix in suffixes else len(suffixes),
            script.path,
        )

    scripts = (FoundScript(non_utf8.portable(path), kind) for path, kind in kinds.items() if kind)
    return FoundScripts(sorted(scripts, key=order), found.is_partial)


def _kind_of(path: str, head: str, connection: Connection) -> ScriptKind | None:
    adapter, name, text = connection.adapter, path.lower(), head.replace("\r\n", "\n")
    takes_submit_files = not adapter.dialect.name.startswith("#")
    is_submit_file = name.endswith((".dag", ".sub", ".submit", ".condor")) and text[:2] != "#!"
    if adapter.read_script(text).directives or (is_submit_file and takes_submit_files):
        return ScriptKind.JOB
    if is_submit_file or _ANY_DIRECTIVE.search(text):
        return ScriptKind.OTHER_SCHEDULER
    is_shell = name.endswith((*JOB_SUFFIXES, *SHELL_SUFFIXES)) or _SHELL.match(text)
    return ScriptKind.PLAIN if is_shell else None
