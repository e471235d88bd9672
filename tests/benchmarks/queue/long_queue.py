"""The queue that is measured, and how it changes."""

import os
import re
import statistics
import time
from contextlib import contextmanager
from itertools import count

from scheduler.adapters.slurm.listing import squeue

JOBS = int(os.environ.get("JOBDECK_TEST_JOBS", "10000"))
DEFAULT_PAGES = {
    "yours": "/active/",
    "group": "/active/?scope=group",
    "all": "/active/?scope=all",
    "by state": "/active/?scope=all&state=held",
}
FIFTEEN = "JobID,Name,UserName,GroupName,Account,Partition,State,Reason,NodeList,NumNodes,NumCPUs"
FIFTEEN += ",TimeLimit,SubmitTime,StartTime,WorkDir"
# What follows each column in a rig's file `replay`. A tab stands for the random separator.
REPLAYED_ENDINGS = [re.sub("~.*", "\t", each) for each in squeue.listing_table().endings[:-1]]
REPLAYED_ENDINGS.append("\n")
changes = count(61)


def time_listing(slurm):
    """S, the seconds that it takes to read a plain listing through a pipe."""
    durations = []
    for _ in range(7):
        started = time.perf_counter()
        fields = ",".join(f"{name}:|" for name in FIFTEEN.split(","))
        slurm.run("root", "squeue", "--all", "--noheader", f"--Format={fields}")
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def change_two_percent(slurm, ids):
    change(slurm, ids[::50])


def change(slurm, ids):
    slurm.run("root", "scontrol", "update", f"JobId={','.join(ids)}", f"TimeLimit={next(changes)}")


@contextmanager
def with_arrays(slurm):
    """Add one array for fifty jobs. They are not always there, as they make squeue far slower."""
    submit = "sbatch --parsable --hold --array=1-10 -A chem -o /dev/null --wrap true"
    ids = slurm.run(
        "ada", "bash", "-ec", f"for i in $(seq {JOBS // 50}); do {submit}; done"
    ).split()
    try:
        yield ids
    finally:
        slurm.run("ada", "scancel", *ids)
