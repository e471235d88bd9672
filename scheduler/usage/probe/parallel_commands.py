"""Runs many commands through one command on the login node, each with the same input."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import ceil

from scheduler.model.commands import Command, Run
from scheduler.model.errors import Unreachable

AT_ONCE = 32
EACH_SECONDS = 10
LOGIN_SECONDS = 15
KILLED = (124, 137)  # These are the exit codes of `timeout`.

# Each line is one short write, so those of different commands do not mix.
_RUN_ONE = r"""
[ "$(date +%s)" -lt "$JOBDECK_UNTIL" ] || exit 0
input=$JOBDECK_INPUT label=${1%% *}
eval "set -- $JOBDECK_SHARED ${1#* }"
unset JOBDECK_INPUT JOBDECK_SHARED
{
    printf '%s\n' "$input" | timeout -k 2 "$JOBDECK_SECONDS" "$@"
    printf '\nexit %s\n' $?
} 2>&1 | cut -c 1-500 | head -n 200000 | while IFS= read -r line; do
    printf '%s %s\n' "$label" "$line"
done
"""
_RUN_ALL = r"""
for program in timeout xargs; do
    command -v $program >/dev/null || { echo "The program $program was not found." >&2; exit 127; }
done
export JOBDECK_INPUT="$1" JOBDECK_SHARED="$2" JOBDECK_SECONDS="$3"
export JOBDECK_UNTIL=$(($(date +%s) + $4))
one=$5 at_once=$6
shift 6
printf '= %s\n' "$(id -un)"
printf '%s\0' "$@" | xargs -0 -n 1 -P "$at_once" sh -c "$one" sh
"""


@dataclass(frozen=True)
class Output:
    """What one of the commands printed, and its exit code if that arrived."""

    lines: Sequence[str]  # The lines of both streams.
    exit_code: int | None

    @property
    def timed_out(self) -> bool:
        return self.exit_code in KILLED

    @property
    def failure_message(self) -> str:
        """The last line, or else the exit code, to show as the reason for a failure."""
        return self.lines[-1][:200] if self.lines else f"exit code {self.exit_code}"


@dataclass(frozen=True)
class Outputs:
    account: str  # The account that ran the commands.
    by_label: Mapping[str, Output]


def run_in_parallel(
    run: Run, commands: Mapping[str, Command], stdin: str, seconds: float
) -> Outputs:
    """Run the commands in parallel on the login node, and return their outputs by label.

    Each label must be a single word. Commands that have not begun within `seconds` are left out.
    All the commands get the environment variables of the first.
    """
    argvs = [command.argv for command in commands.values()]
    columns = zip(*argvs, strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    own = [f"{label} {shlex.join(each.argv[len(shared) :])}" for label, each in commands.items()]
    settings = (stdin, shlex.join(shared), EACH_SECONDS, ceil(seconds) + 1, _RUN_ONE, AT_ONCE)
    reply = run(
        replace(
            next(iter(commands.values())),
            argv=("sh", "-c", _RUN_ALL, "sh", *map(str, settings), *own),
            timeout_seconds=seconds + EACH_SECONDS + LOGIN_SECONDS,
        )
    )
    lines = defaultdict(list)
    for line in reply.text.split("\n"):
        label, _, text = line.partition(" ")
        if text := text.strip():
            lines[label].append(text)
    if "=" not in lines:
        raise Unreachable(reply.complaint)
    return Outputs(
        lines["="][0], {each: _output(lines[each]) for each in commands if each in lines}
    )


def _output(lines: list[str]) -> Output:
    word, _, code = lines[-1].partition(" ")
    if word == "exit" and code.isdecimal():
        return Output(lines[:-1], int(code))
    return Output(lines, None)
