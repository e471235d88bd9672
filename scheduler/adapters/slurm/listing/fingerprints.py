"""Gives each row of squeue's listing a fingerprint, in a tenth of the time that parsing takes."""

import re
from array import array

from scheduler.adapters.slurm.listing import squeue
from scheduler.adapters.slurm.replies import PLAIN_SEPARATOR, Table
from scheduler.model.commands import Reply
from scheduler.model.lazy_listing import NO_FINGERPRINT, LazyListing, UnreadableEntry
from scheduler.model.records import JobRecord

_FIELD = f"[^{PLAIN_SEPARATOR}]*{PLAIN_SEPARATOR}"
# This matches the start of a row, with the times that change while the job's record does not. They
# are all three of a waiting job, which are estimates, and the time that a running job has used.
_START = re.compile(
    rf"""
    (?: [^\n{PLAIN_SEPARATOR}]* \n )*  # whatever a site's wrapper printed above the row
    (?P<id> (?P<submission> [0-9]+ ) {_FIELD} )
    (?: (?P<waiting> PENDING{PLAIN_SEPARATOR} {_FIELD} {_FIELD} {_FIELD} )
      | (?P<running> RUNNING{PLAIN_SEPARATOR} {_FIELD} )
    )?
    """.encode(),
    re.VERBOSE,
)


def lazy_listing(reply: Reply, table: Table) -> LazyListing:
    output, separator = reply.stdout, table.separator.encode()
    submission_ids, fingerprints, starts, ends = [], array("q"), array("q"), array("q")
    for start, end in table.spans(reply):
        starts.append(start)
        ends.append(end)
        if match := _START.match(output, start, end):
            # The separator is another in each listing.
            rest = output[match.end() : end].replace(separator, b"\0")
            submission_ids.append(match["submission"].decode())
            fingerprints.append(hash((match["id"], match.lastgroup, rest)))
        else:
            submission_ids.append("")
            fingerprints.append(NO_FINGERPRINT)

    def parse(position: int) -> JobRecord:
        row = table.fields(output[starts[position] : ends[position]])
        try:
            return squeue.read_job(row)
        except ValueError:
            raise UnreadableEntry("|".join(row)) from None

    return LazyListing(submission_ids, fingerprints, parse)
