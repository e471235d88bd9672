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
    plain = [each for each in ids if each.isdecimal()]
    _change(slurm, plain[:: len(plain) // (JOBS // 50)])


def change_arrays(slurm, ids):
    """One job in fifty is an array."""
    _change(slurm, [each.partition("_")[0] for each in ids if not each.isdecimal()])


def _change(slurm, ids):
    slurm.run("root", "scontrol", "update", f"JobId={','.join(ids)}", f"TimeLimit={next(changes)}")
