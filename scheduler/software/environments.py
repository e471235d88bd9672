"""Finds a user's conda environments, virtualenvs and Apptainer images, and the programs on PATH."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Refused

SECONDS_FOR_EACH_PART = 8
LEVELS_BELOW_HOME = 4
MAX_DIRECTORIES = 3000
MAX_SUBDIRECTORIES = 200  # A directory with more than this holds data, and is not searched whole.
_LOGIN_SECONDS = 30

# Each record ends with NUL. Its fields are a kind, a path, the path without links and the names of
# programs, and they are separated by the character 037.
_SCRIPT = rf"""
record() {{ printf '%s\037%s\037%s\037%s\0' "$@"; }}
programs_in() {{
    local file
    programs=
    for file in "$1"/*; do
        [[ -f $file && -x $file ]] && programs+=${{file##*/}}/
    done
}}
describe() {{
    local kind
    if [[ -f $1/pyvenv.cfg ]]; then kind=virtualenv
    elif [[ -d $1/conda-meta ]]; then kind=conda
    else return 1
    fi
    programs_in "$1/bin"
    cd -P -- "$1" && record $kind "$1" "$PWD" "$programs"
}}
describe_all_in() {{
    local each
    for each in "$1"/*/; do describe "${{each%/}}"; done
}}

on_path() {{
    local directories directory
    IFS=: read -ra directories <<<"$PATH"
    for directory in "${{directories[@]}}"; do
        [[ $directory == /* ]] || continue
        programs_in "$directory"
        record path '' '' "$programs"
    done
}}

in_usual_places() {{
    local place listed
    for place in "$@" ~/.virtualenvs "${{WORKON_HOME-}}" ~/.conda/envs ~/.local/share/virtualenvs \
        ~/.cache/pypoetry/virtualenvs ~/.pyenv/versions; do
        [[ $place == /* ]] && describe_all_in "$place"
    done
    for place in ~/{{mini,ana}}conda{{,2,3}} ~/{{mini,mamba}}forge{{,3}} ~/{{,.}}micromamba \
        ~/.local/share/mamba "${{MAMBA_ROOT_PREFIX-}}" "${{CONDA_EXE%/bin/conda}}" \
        "${{CONDA_PREFIX-}}" "${{VIRTUAL_ENV-}}"; do
        [[ $place == /* ]] && {{ describe "$place"; describe_all_in "$place/envs"; }}
    done
    IFS=: read -ra listed <<<"${{CONDA_ENVS_PATH-}}:${{CONDA_ENVS_DIRS-}}"
    for place in "${{listed[@]}}"; do
        [[ $place == /* ]] && describe_all_in "$place"
    done
    while IFS= read -r place || [[ $place ]]; do
        [[ $place == /* ]] && describe "${{place%$'\r'}}"
    done <~/.conda/environments.txt
}}

# The search goes level by level, so that what is near the top is found before time runs out.
below_home() {{
    local level=("$HOME") next depth directory each children count=0
    for ((depth = 0; depth <= {LEVELS_BELOW_HOME}; depth++)); do
        next=()
        for directory in "${{level[@]}}"; do
            ((++count <= {MAX_DIRECTORIES})) || {{ record cut '' '' ''; return; }}
            [[ $directory == */node_modules ]] && continue
            ((depth)) && describe "$directory" && continue
            for each in "$directory"/*.sif; do
                [[ -f $each ]] && cd -P -- "$directory" &&
                    record apptainer "$each" "$PWD/${{each##*/}}" ''
            done
            for each in "$directory"/.{{venv,env}}; do describe "$each"; done
            ((depth < {LEVELS_BELOW_HOME})) || continue
            children=("$directory"/*/)
            ((${{#children[@]}} <= {MAX_SUBDIRECTORIES})) || record cut '' '' ''
            children=("${{children[@]:0:{MAX_SUBDIRECTORIES}}}")
            next+=("${{children[@]%/}}")
        done
        level=("${{next[@]}}")
    done
}}

# A process that waits for a hung file system cannot be killed. So each part runs in a process that
# holds neither of the command's streams, and this one stops listening when the time is up.
within_time_limit() {{
    local deadline=$((SECONDS + seconds)) line
    exec 3< <(exec 2>/dev/null; "$@"; printf 'end\0')
    while ((SECONDS < deadline)) && IFS= read -r -d '' -t $((deadline - SECONDS)) -u 3 line; do
        [[ $line == end ]] && return
        printf '%s\0' "$line"
    done
    kill -KILL $! 2>/dev/null
    record cut '' '' ''
}}

export LC_ALL=C
shopt -s nullglob
seconds=$1
shift
within_time_limit on_path
within_time_limit in_usual_places "$@"
within_time_limit below_home
"""


class Kind(StrEnum):
    CONDA = "conda"
    VIRTUALENV = "virtualenv"
    APPTAINER = "apptainer"


@dataclass(frozen=True)
class Environment:
    kind: Kind
    path: str
    programs: frozenset[str] = frozenset()  # The executables in its bin/. An image lists none.


@dataclass(frozen=True)
class EnvironmentList:
    environments: tuple[Environment, ...]
    programs_on_path: frozenset[str]  # Every program on the PATH of the user's login shell.
    is_complete: bool  # Whether the search ended before its limits of time and size.


def find_environments(
    run: Run, directories: Sequence[str] = (), seconds: int = SECONDS_FOR_EACH_PART
) -> EnvironmentList:
    """Search the user's home, the usual places, and `directories`, which hold environments.

    The search has three parts. Each gives up after `seconds`, and what it has found is kept.
    """
    argv = ("bash", "-c", _SCRIPT, "find-environments", str(seconds), *directories)
    reply = run(Command(argv, fresh_login=True, timeout_seconds=3 * seconds + _LOGIN_SECONDS))
    if reply.exit_code:
        raise Refused(reply.complaint)

    by_real_path: dict[str, Environment] = {}
    on_path: set[str] = set()
    is_complete = True
    for record in reply.stdout.decode(errors="surrogateescape").split("\0"):
        match record.split("\x1f"):
            case ["cut", *_]:
                is_complete = False
            case ["path", _, _, programs]:
                on_path |= _names(programs)
            # A path that is not plain text could not be shown in a form or sent back from one.
            case [kind, path, real_path, programs] if path.isprintable():
                by_real_path.setdefault(real_path, Environment(Kind(kind), path, _names(programs)))
    environments = sorted(by_real_path.values(), key=lambda each: each.path)
    return EnvironmentList(tuple(environments), frozenset(on_path), is_complete)


def _names(programs: str) -> frozenset[str]:
    return frozenset(name for name in programs.split("/") if name and name.isprintable())
