"""How long a poll takes."""

import statistics

from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, JOBS, change_two_percent
from tests.benchmarks.queue.rig import Browser


def measure_polls(figures, rig, slurm, ids, s):
    figures.add("The first poll", rig.first_poll()[0], "s", 15 * s)
    assert f"All {JOBS:,}" in Browser(rig).text(DEFAULT_PAGES["all"])
    polls = [rig.poll_after(lambda: change_two_percent(slurm, ids)) for _ in range(3)]
    latest = "SELECT max(changed_at) FROM active_queueentry"
    written = rig.query(f"SELECT count(*) FROM active_queueentry WHERE changed_at = ({latest})")
    assert written == [(JOBS // 50,)]
    seconds, memory, lock = zip(*polls, strict=True)
    figures.add("A poll with 2% changed", statistics.median(seconds), "s", 3 * s)
    figures.add("  the worker's peak memory", max(memory), "MB", 300e6)
    figures.add("  the longest write lock", max(lock), "ms", 0.5)
