"""Searches a directory for the files that may be job scripts, in one bounded command."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused

MAX_DEPTH = 4  # A script is found in a/b/c/, and no deeper.
MAX_FOLDERS = 300  # This many folders are searched at each depth.
MAX_FILES = 200  # This many are read with a script's suffix, and as many without.
SECONDS_FOR_A_DEPTH = 3
HEAD_BYTES = 6000
SKIPPED_FOLDERS = ("data", "datasets", "node_modules", "__pycache__", "site-packages", "wandb")

# Each depth is searched before the next, so that a huge folder hides no script that is nearer. The
# arguments are the suffixes and the skipped folders, each joined by |. A file of size 0 is not
# read, because the kernel's files have that size and may block.
_SEARCH = rf"""
shopt -s extglob
suffixes="*@($1)" skipped="@($2)"
limit=; command -v timeout >/dev/null && limit="timeout {SECONDS_FOR_A_DEPTH}"
folders=(.) named=0 others=0 partial=
for ((depth = 1; depth <= {MAX_DEPTH} && ${{#folders[@]}}; depth++)); do
    next=() until=$((SECONDS + {SECONDS_FOR_A_DEPTH})) ended=
    while IFS= read -rd '' path; do
        [[ $path ]] || {{ ended=1; break; }}
        ((SECONDS <= until)) || break
        name=${{path##*/}}
        if [[ -d $path ]]; then
            [[ -L $path || $name == $skipped ]] && continue
            [[ $path -ef /proc || $path -ef /sys || $path -ef /dev ]] && continue
            [[ -e $path/pyvenv.cfg || -e $path/conda-meta ]] && continue
            ((${{#next[@]}} < {MAX_FOLDERS})) && next+=("$path") || partial=1
            continue
        fi
        shopt -s nocasematch
        [[ $name == $suffixes ]] && count=named || count=others
        shopt -u nocasematch
        [[ $count == named || $name != *.* || $name == *.@(py|R|jl|pl) ]] || continue
        if ((++$count > {MAX_FILES})); then
            [[ $count == named ]] && partial=1
        elif [[ -f $path && -r $path ]]; then
            head=
            [[ -s $path ]] && IFS= read -rd '' -n {HEAD_BYTES} head <"$path"
            [[ $count == named || $head == '#!'* ]] && printf '%s\0%s\0' "${{path#./}}" "$head"
        fi
    done < <(
        $limit find "${{folders[@]}}" -mindepth 1 -maxdepth 1 ! -name '.*' -print0 2>/dev/null
        (($? < 124)) && printf '\0'
    )
    [[ $ended ]] || partial=1
    folders=("${{next[@]}}")
done
printf %s "$partial"
"""


@dataclass(frozen=True)
class SearchResult:
    heads: dict[str, str]  # This maps each file's path to the beginning of its text.
    is_partial: bool  # Whether a limit on time or on numbers has cut the search short.


def search(
    run: Run, directory: str, suffixes: Sequence[str], skipped: Sequence[str] = ()
) -> SearchResult:
    """Return the files that have one of the suffixes, and other programs that begin with #!.

    Hidden folders, Python and conda environments, and links to folders are not searched.
    """
    arguments = ("|".join(suffixes), "|".join((*SKIPPED_FOLDERS, *skipped)))
    reply = run(
        Command(
            ("bash", "-c", _SEARCH, "jobdeck", *arguments), {"LC_ALL": "C"}, directory=directory
        )
    )
    if reply.exit_code:
        raise Refused(f"{directory} cannot be searched for scripts. {reply.complaint}")
    *fields, partial = reply.stdout.split(b"\0")
    pairs = zip(fields[::2], fields[1::2], strict=True)
    heads = {os.fsdecode(path): head.decode("utf-8-sig", "replace") for path, head in pairs}
    return SearchResult(heads, bool(partial))
