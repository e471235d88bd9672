"""Runs some tasks of an array again, where they are not the one range that `-J` takes.

A range that covers them is submitted with a hold, thinned out with qdel, and released.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from scheduler.adapters.pbs.ids import without_steps
from scheduler.model.arrays import parse_array
from scheduler.model.indices import Indices

# OpenPBS 23.06 skips tasks if one qdel names several ranges, so each gap has a qdel of its own.
# The server mails the owner about a range, but not about one task. So a range's first task uses up
# a limit of one mail. The limit cannot be -1, for which qdel waits for ever.
# $0 is qdel, $1 qrls, $2 the tasks to delete. An id beside a failure means that the array is left.
TRIM = r"""
said=$("${@:3}")
status=$?
delete_gaps() {
    for gap in $1; do
        first=${gap%-*} last=${gap#*-}
        ids=("${array/\[\]/[$first]}")
        (( last == first + 1 )) && ids+=("${array/\[\]/[$last]}")
        (( last > first + 1 )) && ids+=("${array/\[\]/[$((first + 1))-$last]}")
        "$0" -Wsuppress_email=1 "${ids[@]}" || return
    done
}
array=$(grep -Eo '^[0-9]+\[\][[:alnum:]._-]*' <<<"$said" | tail -n 1)
if [ "$status" = 0 ] && [ -n "$array" ]; then
    if ! { delete_gaps "$2" && "$1" "$array"; } >&2; then
        "$0" "$array" >&2 && said=
        status=1
    fi
fi
[ -z "$said" ] || printf '%s\n' "$said"
exit "$status"
"""


def cover(indices: Sequence[int]) -> range:
    """Return the shortest range that has all of these ascending indices."""
    step = math.gcd(*(later - earlier for earlier, later in pairwise(indices))) or 1
    return range(indices[0], indices[-1] + 1, step)


def gaps(indices: Sequence[int]) -> Iterator[str]:
    step = cover(indices).step
    return without_steps(range(low + step, high, step) for low, high in pairwise(indices))


def write_mark(indices: Sequence[int]) -> str:
    """Spell the indices as the value of a variable, which a comma would end."""
    return str(Indices.of(indices)).replace(",", "+")


def read_mark(text: str) -> set[int] | None:
    """Read what `write_mark` wrote, or return None for any other value, which may be vast."""
    try:
        tasks = parse_array(text.replace("+", ","))
    except ValueError:
        return None
    if sum(map(len, tasks.ranges)) > 1_000_000:
        return None
    return {index for each in tasks.ranges for index in each}
