"""All that the controller, or else accounting, has of one job."""

import re

from scheduler.adapters.slurm.replies import Table
from scheduler.model.records import Facts

ACCOUNTING_COLUMNS = (
    *("JobID", "JobName", "User", "Group", "Account", "Partition", "QOS", "State", "Reason"),
    *("ExitCode", "DerivedExitCode", "Submit", "Eligible", "Start", "End", "Elapsed", "Timelimit"),
    *("Priority", "NodeList", "ReqTRES", "AllocTRES", "Constraints", "TotalCPU", "WorkDir"),
)

_KEY = re.compile(r"(?:^|(?<= ))([A-Z][A-Za-z_/:]*)=")
# These take the rest of their line, which may hold anything.
_FREE_TEXT = ("JobName", "Command", "WorkDir", "StdErr", "StdIn", "StdOut", "Comment")


def of_controller(text: str) -> Facts:
    """From `scontrol show job`, which goes on to the other parts of a heterogeneous job."""
    return pairs(text[text.find("JobId=") :])


def pairs(text: str) -> Facts:
    """The first value of each key in what `scontrol show` prints."""
    found: dict[str, str] = {}
    for line in text.splitlines():
        keys = list(_KEY.finditer(line))
        for key, following in zip(keys, [*keys[1:], None], strict=False):
            end = None if following is None or key[1] in _FREE_TEXT else following.start()
            found.setdefault(key[1], line[key.end() : end].strip())
            if end is None:
                break
    return tuple(found.items())


def of_accounting(text: str, table: Table, job_id: str) -> Facts:
    rows = [row for row in table.delimited_rows(text) if row[0] == job_id]
    return tuple(zip(ACCOUNTING_COLUMNS, rows[-1], strict=True)) if rows else ()
