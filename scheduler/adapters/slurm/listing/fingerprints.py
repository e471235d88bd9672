"""Gives each row of a listing a fingerprint, in a fraction of the time that parsing takes."""

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import PLAIN_SEPARATOR, Table
from scheduler.chunks import in_chunks
from scheduler.model.commands import Command, Reply, Run
from scheduler.model.errors import Unreachable
from scheduler.model.lazy_listing import LazyListing, UnreadableEntry
from scheduler.model.records import JobRecord

# For a group's name, squeue asks the name service again for every job. That takes half its time.
_GROUP = squeue.COLUMNS.index("GroupName")
COLUMNS = (*squeue.COLUMNS[:_GROUP], "GroupID", *squeue.COLUMNS[_GROUP + 1 :])
_SOME_KEYS_ARE_UNKNOWN = 2  # an exit code of getent
_GROUP_ENTRY = re.compile(r"^([^:\n]+):[^:\n]*:([0-9]+):", re.MULTILINE)

_FIELD = f"[^{PLAIN_SEPARATOR}]*{PLAIN_SEPARATOR}"
# This matches the start of a row, with the times that change while the job's record does not. They
# are all three of a waiting job, which are estimates, and the time that a running job has used.
_START = re.compile(
    rf"""
    (?: [^\n{PLAIN_SEPARATOR}]*+ \n )*  # whatever a site's wrapper printed above the row
    (?P<id> (?P<submission> [0-9]{{1,18}} ) {_FIELD} )
    (?P<gid> [0-9]* ) {PLAIN_SEPARATOR}
    (?: (?P<waiting> PENDING{PLAIN_SEPARATOR} {_FIELD} {_FIELD} {_FIELD} )
      | (?P<running> RUNNING{PLAIN_SEPARATOR} {_FIELD} )
    )?
    """.encode(),
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Ids(Sequence[str]):
    """Job ids that are held as numbers, in an eighth of the memory that strings take."""

    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, position: int) -> str:  # type: ignore[override]
        return str(self.numbers[position])

    def __iter__(self) -> Iterator[str]:
        return map(str, self.numbers)


def lazy_listing(reply: Reply, table: Table, run: Run) -> LazyListing:
    """Return the jobs in a table of `COLUMNS`."""
    output, separator = reply.stdout, table.separator.encode()
    starts, ends, hashes, job_numbers = (array("q") for _ in range(4))
    gids: list[str] = []
    decoded = cache(bytes.decode)
    for start, end in table.spans(reply):
        starts.append(start)
        ends.append(end)
        if match := _START.match(output, start, end):
            job_id, submission_id, gid = match.group("id", "submission", "gid")
            # The separator is another in each listing.
            rest = output[match.end() : end].replace(separator, b"\0")
            hashes.append(hash((job_id, match.lastgroup, rest)))
        else:
            submission_id, gid = b"0", b""
            hashes.append(hash(output[start:end]))
        job_numbers.append(int(submission_id))
        gids.append(decoded(gid))
    groups = _group_names(run, set(gids) - {""})
    fingerprints = array("q", map(hash, zip(hashes, map(groups.get, gids), strict=True)))

    def parse(position: int) -> JobRecord:
        row = table.fields(output[starts[position] : ends[position]])
        if gid := gids[position]:
            row[_GROUP] = groups[gid]
        try:
            return squeue.read_job(row)
        except ValueError:
            raise UnreadableEntry("|".join(row)) from None

    return LazyListing(_Ids(job_numbers), fingerprints, parse)


def _group_names(run: Run, gids: Collection[str]) -> dict[str, str]:
    """Return each group's name by its number. As in squeue, one without a name has its number."""
    names = {gid: gid for gid in gids}
    for some in in_chunks(sorted(gids), 5000):
        command = Command(("getent", "group", *some), timeout_seconds=LISTING_TIMEOUT_SECONDS)
        if (reply := run(command)).exit_code not in (0, _SOME_KEYS_ARE_UNKNOWN):
            raise Unreachable(f"The names of the jobs' groups cannot be read: {reply.complaint}")
        names |= {gid: name for name, gid in _GROUP_ENTRY.findall(reply.text)}
    return names
