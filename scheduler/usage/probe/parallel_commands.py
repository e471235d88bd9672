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
KILLED = (124, 137)  # timeout's exit codes

# Each line is one short write, so those of different commands do not mix.
_ONE = r"""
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
_ALL = r"""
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
    lines: Sequence[str]  # of both streams
    exit_code: int | None

    @property
    def timed_out(self) -> bool:
        return self.exit_code in KILLED

    @property
    def last_words(self) -> str:
        return self.lines[-1][:200] if self.lines else f"exit code {self.exit_code}"


@dataclass(frozen=True)
class Outputs:
    account: str  # as which they ran
    by_label: Mapping[str, Output]


def fan_out(run: Run, commands: Mapping[str, Command], stdin: str, seconds: float) -> Outputs:
    """Labels are single words. Commands that are not begun within `seconds` are left out.

    All get the variables of the first.
    """
    argvs = [command.argv for command in commands.values()]
    columns = zip(*argvs, strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    own = [f"{label} {shlex.join(each.argv[len(shared) :])}" for label, each in commands.items()]
    settings = (stdin, shlex.join(shared), EACH_SECONDS, ceil(seconds) + 1, _ONE, AT_ONCE)
    reply = run(
        replace(
            next(iter(commands.values())),
            argv=("sh", "-c", _ALL, "sh", *map(str, settings), *own),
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
