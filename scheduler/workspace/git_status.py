"""Keeps what Jobdeck does in a job's directory out of `git status`, without writing to `.git`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Run
from scheduler.workspace.git_ignore import READ_ONLY_GIT
from scheduler.workspace.mkdir_with_permissions import MKDIR_LIKE

_TOP = f"{READ_ONLY_GIT} read_only_git rev-parse --show-toplevel"
_IS_TRACKED = f"""{READ_ONLY_GIT}
read_only_git --literal-pathspecs ls-files --error-unmatch -- "$1"
"""
_MAKE_EXECUTABLE = f"""{READ_ONLY_GIT}
for path; do
    cd -- "${{path%/*}}" && [[ ! -L $path ]] &&
        ! read_only_git --literal-pathspecs ls-files --error-unmatch -- "${{path##*/}}" &&
        chmod u+x -- "$path"
done
"""
# The arguments are pairs of a path and its new name. It prints each path that it makes.
_COPY_BACK = rf"""{READ_ONLY_GIT}{MKDIR_LIKE}
make_parents() {{
    [[ -d ${{1%/*}} ]] && return
    make_parents "${{1%/*}}" "${{2%/*}}" && mkdir_like "${{1%/*}}" "${{2%/*}}" &&
        printf '%s\0' "${{1%/*}}"
}}
while (($#)); do
    name=${{1##*/}}
    cd -- "${{1%/*}}" && read_only_git --literal-pathspecs ls-files -z -- "$name" |
        while IFS= read -rd '' tracked; do
            old=$1${{tracked#"$name"}} new=$2${{tracked#"$name"}}
            [[ ! -e $old && ! -L $old ]] && [[ -f $new || -L $new ]] &&
                make_parents "$old" "$new" && cp -Pp -- "$new" "$old" && printf '%s\0' "$old"
        done
    shift 2
done
"""
_IGNORE_ALL = "\n# Jobdeck keeps the output of earlier runs here.\n*\n"
# The arguments are the lines to add, and the folders. It prints each file that it adds them to.
_IGNORE = r"""
for folder in "${@:2}"; do
    file=$folder/.gitignore
    [[ -L $file || $(cat -- "$file"; echo .) == *"$1"* ]] && continue
    printf %s "$1" >>"$file" && printf '%s\0' "$file"
done
"""
_STOP_IGNORING = """
for file in "${@:2}"; do
    truncate -cs "-$1" -- "$file" && [[ ! -s $file ]] && rm -- "$file"
done
"""


def repository_of(run: Run, directory: str) -> str:
    """Return the top of the working tree that holds the directory, or "" if git knows of none."""
    reply = run(Command(("bash", "-c", _TOP), directory=directory))
    return "" if reply.exit_code else os.fsdecode(reply.stdout).removesuffix("\n")


def is_tracked(run: Run, directory: str, path: str) -> bool:
    command = Command(("bash", "-c", _IS_TRACKED, "jobdeck", path), directory=directory)
    return run(command).exit_code == 0


def make_executable_unless_tracked(run: Run, paths: Sequence[str]) -> None:
    """Git would show a tracked file's new mode as a change. The paths must be absolute."""
    _for_each(run, _MAKE_EXECUTABLE, paths)


@dataclass(frozen=True)
class HiddenRenames:
    """What was written so that git shows nothing of some renames."""

    copies: list[str] = field(default_factory=list)  # A folder comes before what it holds.
    ignore_files: list[str] = field(default_factory=list)

    def undo(self, run: Run) -> None:
        _for_each(run, _STOP_IGNORING, self.ignore_files, str(len(_IGNORE_ALL)))
        _for_each(run, 'rm -df -- "$@"', self.copies[::-1])


def hide_renames(
    run: Run, renames: Iterable[tuple[str, str]], folders: Iterable[str]
) -> HiddenRenames:
    """Put a copy of each tracked file back, and have `folders`, the new places, ignored."""
    copies = _for_each(run, _COPY_BACK, [path for pair in renames for path in pair])
    return HiddenRenames(copies, _for_each(run, _IGNORE, sorted(folders), _IGNORE_ALL))


def _for_each(run: Run, script: str, paths: Sequence[str], *first: str) -> list[str]:
    printed: list[str] = []
    for some in in_chunks(paths, 200):
        reply = run(Command(("bash", "-c", script, "jobdeck", *first, *some), timeout_seconds=120))
        printed += filter(None, os.fsdecode(reply.stdout).split("\0"))
    return printed
