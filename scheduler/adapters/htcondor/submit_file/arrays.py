"""Writes and reads arrays. HTCondor counts jobs from 0, so a macro turns that into the index."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from scheduler.adapters.htcondor.submit_file.syntax import Statement, expand, queue_count
from scheduler.model.arrays import array_to_submit
from scheduler.model.errors import Refused
from scheduler.model.indices import Indices

INDEX_MACRO = "task_index"
TASK_VARIABLE = f"CONDOR_TASK_ID=$INT({INDEX_MACRO})"
MAX_INDEX = 2**31 - 1
MAX_LISTED = 5000  # uneven indices are spelled out in one argument

_EVEN = re.compile(r"([0-9]{1,10}) \+ \$\(Process\)(?: \* ([1-9][0-9]{0,9}))?")
_LISTED = re.compile(r"\{([0-9]{1,10}(?:,[0-9]{1,10})*)\}\[\$\(Process\)\]")


@dataclass(frozen=True)
class Batch:
    count: int
    index: str  # an expression of $(Process)
    limit: int | None


def batch_for(array: str) -> Batch:
    spec = array_to_submit(array)
    if max(each[-1] for each in spec.ranges) > MAX_INDEX:
        raise Refused(f"On HTCondor, an array's indices go up to {MAX_INDEX:,}.")
    if len(spec.ranges) == 1:
        (only,) = spec.ranges
        step = f" * {only.step}" if only.step > 1 else ""
        return Batch(len(only), f"{only.start} + $(Process){step}", spec.limit)
    if spec.count > MAX_LISTED:
        raise Refused(
            f"On HTCondor, an array of more than {MAX_LISTED:,} tasks must be one range, "
            "such as 1-10000 or 1-20000:2."
        )
    indices = sorted({index for each in spec.ranges for index in each})
    return Batch(len(indices), f"{{{','.join(map(str, indices))}}}[$(Process)]", spec.limit)


def array_of(queue: Statement, values: Mapping[str, str]) -> str:
    """Read back what `batch_for` wrote. One job, or a `queue` over items, gives an empty string."""
    count, index = queue_count(queue, values), values.get(INDEX_MACRO, "")
    if not count or (count == 1 and not index):
        return ""
    indices = Indices((range(count),))
    if even := _EVEN.fullmatch(index):
        first, step = int(even[1]), int(even[2] or 1)
        indices = Indices((range(first, first + count * step, step),))
    elif listed := _LISTED.fullmatch(index):
        indices = Indices.of(map(int, listed[1].split(",")[:count]))
    limit = expand(values.get("max_materialize", ""), values)
    return f"{indices}%{limit}" if re.fullmatch(r"[1-9][0-9]{0,8}", limit) else str(indices)
