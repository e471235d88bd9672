"""Pages and polls on a long queue of real Slurm, against S, the time of one plain listing.

Run: make bench, or make bench JOBS=50000
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from tests.benchmarks.queue.busy_queue import BusyQueue
from tests.benchmarks.queue.history import measure_history, measure_long_lists, measure_report
from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, JOBS, time_listing
from tests.benchmarks.queue.pages import changing_queue, first_visit, measure_pages
from tests.benchmarks.queue.polls import (
    Replay,
    measure_array_polls,
    measure_first_poll,
    measure_polls,
    measure_replayed_polls,
)
from tests.benchmarks.queue.rig import Browser, Figures, PersonalRig, SiteRig
from tests.benchmarks.queue.viewers import measure_crowd

JUDGED_FROM = 50_000  # the targets are shares of S, which shrinks with the queue
ACCOUNTS = {"root": "chem", "ada": "chem", "ben": "chem", "cy": "bio"}


@pytest.fixture(scope="module")
def ids(slurm):
    def load(user):
        submit = f"sbatch --hold -A {ACCOUNTS[user]} -J run-$i -o /dev/null --wrap true"
        for _ in range(JOBS // len(ACCOUNTS) // 500):
            slurm.run(user, "bash", "-ec", f"for i in $(seq 500); do {submit}; done")

    def listed():
        return slurm.run("root", "squeue", "--noheader", "--format=%i").split()

    if not listed():
        slurm.run("root", "sacctmgr", "-i", "add", "user", "root", "account=chem")
        with ThreadPoolExecutor() as pool:
            list(pool.map(load, ACCOUNTS))
    found = listed()
    assert len(found) == JOBS, "JOBS must be a multiple of 2,000"
    return found


@pytest.fixture
def programs(slurm):
    """The directory of the rig's wrappers for Slurm's programs."""
    directory = slurm.directory / f"bin-{time.monotonic_ns()}"
    directory.mkdir(mode=0o755)
    return directory


@pytest.fixture(params=["sqlite", "postgresql"])
def start_rig(request, ids, slurm, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBDECK_TEST_FORK", "0")  # A fork would have loaded its code already.
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield partial(PersonalRig, stack, tmp_path, programs, slurm)
        else:
            postgres = request.getfixturevalue("postgres")
            yield partial(SiteRig, stack, tmp_path, programs, slurm, postgres)


def test_real_queue(start_rig, slurm, ids, open_page):
    s, rig = time_listing(slurm), start_rig()
    figures = Figures(f"{JOBS:,} jobs on {rig.title}", is_judged=JOBS >= JUDGED_FROM)
    figures.add("S", s, "s")
    measure_first_poll(figures, rig, s)
    measure_polls(figures, rig, slurm, ids, s)
    with changing_queue(slurm, ids):
        measure_pages(figures, rig, s)
        size, addresses = first_visit(rig, open_page)
    figures.add("First visit to Active Jobs", size, "kB", 150e3)
    assert not re.search(r"usage/plotly|/ace\b", addresses)
    measure_long_lists(figures, rig, s)
    with changing_queue(slurm, ids):
        measure_history(figures, rig)
        measure_report(figures, rig)
    measure_polls(figures, rig, slurm, ids, time_listing(slurm), ", beside that History")
    measure_array_polls(figures, rig, slurm)
    if isinstance(rig, SiteRig):
        figures.add("The most database connections of a process", rig.most_connections(), "", 10)
    assert not figures.missed


def test_many_viewers(start_rig, slurm, ids, programs):
    queue, rig = BusyQueue(programs, slurm, ids[0]), start_rig()
    figures = Figures(f"Viewers of {JOBS:,} jobs on {rig.title}", is_judged=JOBS >= JUDGED_FROM)
    rig.wait_for_first_poll()
    measure_crowd(figures, rig, queue)
    assert not figures.missed


def test_replayed_queue_ten_times_as_long(start_rig, slurm, programs):
    replay = Replay(slurm)
    replay.write(programs, JOBS)
    rig = start_rig()
    figures = Figures(
        f"A replayed listing of {JOBS:,} and {10 * JOBS:,} jobs on {rig.title}",
        is_judged=JOBS >= JUDGED_FROM,
    )

    def slowest_page(length):
        with rig.no_polls():
            browser = Browser(rig)
            assert f"All {length:,}" in browser.text(DEFAULT_PAGES["all"])
            return max(map(browser.median, DEFAULT_PAGES.values()))

    rig.wait_for_first_poll()
    figures.add(f"{JOBS:,}: the slowest default page", before := slowest_page(JOBS), "ms")
    measure_replayed_polls(figures, rig, replay, 10 * JOBS)
    figures.add("  the slowest default page", slowest_page(10 * JOBS), "ms", 3 * before)
    assert not figures.missed
