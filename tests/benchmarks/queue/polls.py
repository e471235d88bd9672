"""How long a poll takes."""

import re
import statistics
import time
from itertools import cycle, islice

from scheduler.adapters.slurm.listing import fingerprints, squeue
from tests.benchmarks.queue.long_queue import (
    DEFAULT_PAGES,
    JOBS,
    change,
    change_two_percent,
    changes,
    time_listing,
    with_arrays,
)
from tests.benchmarks.queue.rig import Browser

TARGET = 1.4  # times S


def measure_first_poll(figures, rig, s):
    """The clock starts with the portal's processes, and stops when a page counts every job."""
    browser, everyone = Browser(rig), DEFAULT_PAGES["all"]
    rig.wait_for_first_poll()
    assert f"All {JOBS:,}" in browser.text(everyone)
    seconds = time.time() - rig.started_at
    figures.add("From the portal's start until the last job is listed", seconds, "s", 5 * s)
    figures.add("  the poll itself", rig.status("poll_duration"), "s")


def measure_polls(figures, rig, slurm, ids, s, beside=""):
    title = f"A poll with 2% changed{beside}"
    _measure(figures, title, rig, lambda: change_two_percent(slurm, ids), JOBS // 50, s)


def measure_array_polls(figures, rig, slurm):
    with with_arrays(slurm) as ids:
        with rig.no_polls():
            figures.add(f"S with {len(ids):,} arrays more", s := time_listing(slurm), "s")
        entries = 2 * len(ids)  # each array's waiting range, and its batch
        title = "A poll in which they have all changed"
        _measure(figures, title, rig, lambda: change(slurm, ids), entries, s)


def _measure(figures, title, rig, make_change, entries, s):
    rig.poll_after(make_change)  # A process parses new lines once more in their second poll.
    seconds, memory, lock = zip(*(rig.poll_after(make_change) for _ in range(5)), strict=True)
    began = "SELECT polled_at FROM clusters_clusterstatus WHERE cluster = 'oakley'"
    written = f"SELECT count(*) FROM active_queueentry WHERE is_active AND changed_at >= ({began})"
    assert rig.query(written) == [(entries,)]
    figures.add(title, statistics.median(seconds), "s", TARGET * s)
    figures.add("  the worker's peak memory", max(memory), "MB", 300e6)
    figures.add("  the longest write lock", max(lock), "ms", 0.5)


class Replay:
    """Writes listings of any length from the rows of the real queue, for the rig's `squeue`."""

    def __init__(self, slurm):
        table = squeue.listing_table(fingerprints.COLUMNS)
        layout = re.sub(r":[~^]\w+", ":\t", table.format_argument)
        listing = ("squeue", "--noheader", "--noconvert", layout)
        lines = slurm.run("root", "env", "SLURM_TIME_FORMAT=%s", *listing).split("\t\n")[:-1]
        self._rows = [re.sub("^[0-9]+", "", line) for line in lines]

    def write(self, directory, length):
        """One job in fifty has another name each time."""
        mark = next(changes)
        with (directory / "replay").open("w") as file:
            for number, row in enumerate(islice(cycle(self._rows), length), 1):
                file.write(f"{number}{row}{mark if number % 50 == 1 else ''}\n")


def measure_replayed_polls(figures, rig, replay, length):
    _, first_memory, _ = rig.poll_after(lambda: replay.write(rig.bin, length))
    rig.poll_after(lambda: None)
    times, memory = [], []
    for _ in range(3):
        memory.append(rig.poll_after(lambda: replay.write(rig.bin, length))[1])
        times.append(rig.seconds_after_listing())
    figures.add(f"{length:,}: a poll after its listing is read", statistics.median(times), "s", 4)
    figures.add("  the worker's peak memory", max(memory), "MB", 400e6)
    figures.add("  the same when nine tenths of the jobs were new", first_memory, "MB")
