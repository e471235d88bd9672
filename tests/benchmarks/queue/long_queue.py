"""The queue that is measured, and how it changes."""

import os
from itertools import count

JOBS = int(os.environ.get("JOBDECK_TEST_JOBS", "10000"))
DEFAULT_PAGES = {
    "yours": "/active/",
    "group": "/active/?scope=group",
    "all": "/active/?scope=all",
    "by state": "/active/?scope=all&state=held",
}
changes = count(61)


def change_two_percent(slurm, ids):
    some = ",".join(ids[::50])
    slurm.run("root", "scontrol", "update", f"JobId={some}", f"TimeLimit={next(changes)}")
