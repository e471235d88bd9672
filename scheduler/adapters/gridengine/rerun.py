"""Runs some tasks of a Grid Engine array again.

`-t` takes one range. So the whole array is submitted with a hold, the other tasks are deleted, and
the rest are released. That also keeps $SGE_TASK_STEPSIZE and $SGE_TASK_LAST, by which scripts
divide their work. Tasks that are deleted while they wait leave no record.

A second `-h` undoes the first, wherever that came from: the script, an `sge_request` file or a file
of options. So qsub itself is asked whether it would hold the job, through a job submission verifier
(JSV) that rejects it before it reaches the master. A hold that the job has anyway is not released.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from scheduler.adapters.gridengine import ids
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

SECONDS_FOR_A_GAP = 0.1  # the master saves the job once for each
_SIZE_MARK = re.compile(r"jobdeck_rerun_of_([0-9]{1,9})_tasks")

# The script's arguments are qdel, qrls, a count, that many ranges, and the submit command. It
# prints what that command prints. qdel may exit with 1 though it has deleted everything.
TRIM = r"""
qdel=$1 release=$2 others=("${@:4:$3}") submit=("${@:4+$3}")
verifier='#!/bin/sh
held=no
while read -r word name value; do
    case "$word $name $value" in
        START*) echo STARTED;;
        "PARAM h u") held=yes;;
        BEGIN*) echo "RESULT STATE REJECT jobdeck_held=$held";;
        QUIT*) exit;;
    esac
done'
would_be_held() {
    # The temporary directory may not allow programs to run.
    for place in "${TMPDIR:-/tmp}" "$PWD" ~; do
        file=$(mktemp "$place/.jobdeck-jsv.XXXXXX" 2>/dev/null) || continue
        echo "$verifier" >"$file" && chmod u+x "$file" && "$file" </dev/null 2>/dev/null && break
        rm -f "$file"
    done
    # With -w v, no job is made even by a qsub that ignores the verifier.
    words=$("${submit[@]}" "$@" -w v -jsv "$file" 2>&1)
    rm -f "$file"
    [[ $words =~ jobdeck_held=(yes|no) ]] && { [ "${BASH_REMATCH[1]}" = yes ]; return; }
    echo "qsub did not tell whether it would hold the job. $(tail -n 5 <<<"$words")" >&2
    exit 1
}
if would_be_held; then
    release=true
elif would_be_held -h; then
    submit+=(-h)
else
    echo "The job has -h more than once, counting sge_request files, so it cannot be held." \
        "Remove one, and run the tasks again." >&2
    exit 1
fi
said=$("${submit[@]}") || { status=$?; printf '%s' "$said"; exit $status; }
job=$(sed -nE 's/^(Your job-array )?([0-9]+)\.[0-9]+-[0-9]+:[0-9]+.*/\2/p' <<<"$said" | tail -n 1)
[ -n "$job" ] || { echo "$said"; exit; }
words=$("$qdel" "${others[@]/#/$job.}" 2>&1)
status=$?
complaints=$(grep -v 'has deleted' <<<"$words" | tail -n 5)
if ((status > 1)) || [[ $status == 1 && ( $complaints || ! $words ) ]]; then
    echo "The tasks that need not run again could not be removed. $complaints" >&2
    "$qdel" "$job" >/dev/null || echo "$said"
    exit 1
fi
"$release" "$job" >/dev/null
echo "$said"
"""


def whole_range(chosen: Indices, array: str) -> range:
    """Return all indices of the array, or raise `Refused` if it lacks a chosen one."""
    try:
        (whole,) = ids.SYNTAX.read_tasks(array)
    except ValueError:
        raise Refused(
            "The job no longer asks for an array. Set its range as it was, or submit it whole."
        ) from None
    if (stray := next((index for index in chosen if index not in whole), None)) is not None:
        raise Refused(
            f"The array {array} has no task {stray}. Set its range as it was, or submit it whole."
        )
    return whole


def gaps(whole: range, indices: Sequence[int]) -> list[str]:
    """Return the ranges of the array's tasks that are not among these ascending indices."""
    bounds = [whole.start - whole.step, *indices, whole[-1] + whole.step]
    between = (range(low + whole.step, high, whole.step) for low, high in pairwise(bounds))
    return [str(Indices((each,))) for each in between if each]


def size_mark(count: int) -> str:
    """Return a name for -hold_jid that records how many tasks are to run again.

    No job has this name. Unlike a job's context, it appears in the list, so a poll that comes
    before the other tasks are deleted does not count them.
    """
    return f"jobdeck_rerun_of_{count}_tasks"


def marked_size(awaited_names: Iterable[str]) -> int | None:
    return next((int(it[1]) for it in map(_SIZE_MARK.fullmatch, awaited_names) if it), None)
